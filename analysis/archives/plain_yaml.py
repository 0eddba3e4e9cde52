"""YAML without its surprises: `no`, `007` and `1e5` are read as the text that was typed."""

import re
from typing import Any

import yaml

from annotation import limits
from annotation.errors import CasebenchError

NULL = "tag:yaml.org,2002:null"
TEXT = "tag:yaml.org,2002:str"
# Only double quotes carry these through unchanged: YAML's other line breaks, and last empty lines.
ODD_BREAKS = re.compile(r"[\x85\u2028\u2029]|(\A|\n)\n\Z")


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        if ODD_BREAKS.search(text):
            return self.represent_scalar(TEXT, text, '"')
        return self.represent_scalar(TEXT, text, "|" if "\n" in text else None)

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_representer(str, _Dumper.represent_text)


class _Loader(yaml.SafeLoader):
    """Refuses a file as soon as it has too much, since PyYAML takes long over each value."""

    values = depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        # A few lines of aliases can stand for gigabytes.
        if self.check_event(yaml.AliasEvent):
            line = self.peek_event().start_mark.line + 1  # type: ignore[no-untyped-call]
            raise CasebenchError(
                f"Line {line} uses a value again through an alias (*). Write it out."
            )
        self.values, self.depth = self.values + 1, self.depth + 1
        limits.VALUES.check(self.values)
        limits.DEPTH.check(self.depth)
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node


def dump_yaml(value: object) -> str:
    # Lines are never folded, so that changing a word changes one line.
    return yaml.dump(value, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=2**30)


def load_yaml(text: str) -> object:
    """Return nested dictionaries and lists of text and None. The caller converts any numbers."""
    try:
        root = yaml.compose(text, Loader=_Loader)
        return _plain(root) if root else None
    except yaml.MarkedYAMLError as error:
        line = f"Line {error.problem_mark.line + 1}" if error.problem_mark else "It"
        raise CasebenchError(
            f"{line} is not YAML: {error.problem}. Indent with spaces, and put text that holds "
            "a colon in quotes."
        ) from None
    except (yaml.YAMLError, ValueError, OverflowError):
        raise CasebenchError("It is not a text file in YAML.") from None


def _plain(node: yaml.Node) -> Any:
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item) for item in node.value]
    if not isinstance(node, yaml.MappingNode):
        return None if node.tag == NULL else node.value
    mapping = {}
    for key, value in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise CasebenchError(f"Line {key.start_mark.line + 1}: put text with braces in quotes.")
        if key.value in mapping:
            raise CasebenchError(f"Line {key.start_mark.line + 1} gives “{key.value}” again.")
        mapping[key.value] = _plain(value)
    return mapping
