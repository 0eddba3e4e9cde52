"""The forms that upload a file, and that correct how its preview reads it."""

from typing import Any

from django import forms
from django.core.files.uploadedfile import UploadedFile

from annotation.forms import Form, showing_refusals
from annotation.models.uploads import Upload
from annotation.reading.columns.roles import ASKED, ROLE_LABELS
from annotation.reading.tables.formats import EXTENSIONS, check_file
from annotation.studies.starting import awaits_first_file

# These three say together what the answers mean.
OUTCOME = ("scale", "positive", "unsure")
# This asks what a new study is to do with the ratings in its first file.
USE = "use"
USES = {
    "analyse": "Analyse these ratings. The study will collect none of its own.",
    "collect": "Leave them out, and collect new ratings of these tasks from workers.",
}


class UploadForm(Form):
    file = forms.FileField(
        widget=forms.FileInput({"accept": ",".join(EXTENSIONS), "class": "cb-file"})
    )

    def clean_file(self) -> UploadedFile | None:
        file: UploadedFile | None = self.cleaned_data["file"]
        if file:
            with showing_refusals(self, "file"):
                check_file(filename=file.name or "", size=file.size or 0)
        return file


class RoleSelect(forms.Select):
    """A plain menu. It has a class of its own so that `Form` does not swap it for the theme's."""


class PreviewForm(Form):
    """The choices that a preview rests on. It starts with what was found or last chosen."""

    def __init__(self, upload: Upload, data: Any = None) -> None:
        super().__init__(data)
        self._upload, self._preview = upload, upload.preview or {}
        self._columns = self._preview.get("columns", [])
        self._add_roles()
        if sheets := self._preview.get("sheets"):
            self._add_menu("sheet", sheets, sheets[0], "One sheet is imported at a time.")
        if summary := self._preview.get("summary"):
            names = [condition["name"] for condition in self._preview["conditions"]]
            help_text = "The condition that the others are compared with."
            self._add_menu("baseline", names, summary["baseline"], help_text)
        if stated := self._preview.get("stated"):
            self._add_questions_on_ratings(stated)
        has_ratings = any(each["ratings"] for each in self._preview.get("conditions", []))
        if has_ratings and awaits_first_file(upload.study):
            self.fields[USE] = forms.ChoiceField(
                choices=USES, initial="collect" if upload.options.get("tasks_only") else "analyse"
            )
        if upload.study.state == upload.study.State.DRAFT and upload.study.tasks.exists():
            self._add_deleting_options()
        for field in self.fields.values():
            field.required = False

    def _add_roles(self) -> None:
        for number, column in enumerate(self._columns):
            choices = list(ROLE_LABELS.items())
            if column["role"] == ASKED:
                choices.insert(0, (ASKED, "Choose a role"))
            self.fields[f"role_{number}"] = forms.ChoiceField(
                choices=choices,
                initial=column["role"],
                widget=RoleSelect({"class": "cb-input", "aria-label": f"Read {column['name']} as"}),
            )

    def _add_menu(self, name: str, values: list[str], initial: str, help_text: str) -> None:
        """Add a menu, unless there is only one value to choose."""
        choices = {value: value for value in [*values, initial]}
        if len(choices) > 1:
            self.fields[name] = forms.ChoiceField(
                help_text=help_text, choices=choices, initial=initial
            )

    def _add_questions_on_ratings(self, stated: dict[str, Any]) -> None:
        self.initial.update(stated)
        answers = [(answer, answer) for answer in stated["answers"]]
        if len(answers) > 2 or stated["scale"]:
            self.fields["scale"] = forms.BooleanField(
                label="The answers are points on a scale",
                help_text="Conditions are then compared by their mean answer.",
            )
        self.fields["positive"] = forms.MultipleChoiceField(
            label="Positive answers",
            help_text="A task’s rate is the share who gave one of these. On a scale, higher "
            "answers count too.",
            choices=answers,
        )
        if len(answers) > 2 or stated["unsure"]:
            self.fields["unsure"] = forms.ChoiceField(
                label="Unsure answer",
                help_text="The answer that means “I am not sure”, if there is one.",
                choices=[("", "There is none"), *answers],
            )
        if stated["lacks_ids"]:
            self.fields["tasks_per_worker"] = forms.IntegerField(
                label="Most tasks that one worker rated",
                help_text="For the ratings without worker ids. Leave it empty if you don’t know.",
                min_value=1,
            )

    def _add_deleting_options(self) -> None:
        options = self._upload.options
        if self._preview.get("summary", {}).get("missing_tasks") or options.get("remove_missing"):
            self.fields["remove_missing"] = forms.BooleanField(
                label="Remove the study’s tasks that are not in the file",
                initial=options.get("remove_missing", False),
            )
        self.fields["replace"] = forms.BooleanField(
            label="Replace the study’s tasks instead of adding to them",
            help_text="This deletes them all first. A new preview says what goes with them.",
            initial=options.get("replace", False),
        )

    def columns(self) -> list[tuple[dict[str, Any], forms.BoundField]]:
        return [(column, self[f"role_{number}"]) for number, column in enumerate(self._columns)]

    def first_rows(self) -> list[list[tuple[str, bool]]]:
        """Return each row's cells, and whether the column of each is left out."""
        columns = [
            [(cell, column["role"] == "ignore") for cell in column.get("cells", [])]
            for column in self._columns
        ]
        return [list(row) for row in zip(*columns, strict=True)]

    def settings(self) -> list[forms.BoundField]:
        others = [name for name in self.fields if not name.startswith("role_")]
        return [self[name] for name in others if name not in (*OUTCOME, USE)]

    def has_only_baseline(self) -> bool:
        """The baseline changes nothing else in a preview, so there is then nothing to update."""
        return [field.name for field in self.settings()] == ["baseline"]

    def outcome(self) -> list[forms.BoundField]:
        return [self[name] for name in OUTCOME if name in self.fields]

    def options(self) -> dict[str, Any]:
        """Return the upload's options, with what was changed in the form."""
        # A file that a script sent may come with `dry_run`, which here is the preview's job.
        options = {name: each for name, each in self._upload.options.items() if name != "dry_run"}
        chosen = {name: value for name, value in self.cleaned_data.items() if value != ""}
        changed = {name: chosen[name] for name in self.changed_data if name in chosen}
        if set(OUTCOME) & set(self.changed_data):
            changed |= {name: self.cleaned_data[name] for name in OUTCOME if name in self.fields}
        # If the file was refused because two sheets could hold the data, leaving the menu as it
        # stands is a choice too.
        if "sheet" in chosen and self._preview.get("errors"):
            options.setdefault("sheet", chosen["sheet"])
        corrected = {
            column["name"]: changed.pop(f"role_{number}")
            for number, column in enumerate(self._columns)
            if f"role_{number}" in changed
        }
        if USE in changed:
            changed["tasks_only"] = changed.pop(USE) == "collect"
        if corrected or "sheet" in changed or "tasks_only" in changed:
            # Other columns give other conditions and answers.
            for name in ("baseline", "tasks_per_worker", *OUTCOME):
                options.pop(name, None)
                changed.pop(name, None)
            earlier = options.get("columns", {})
            options["columns"] = {} if "sheet" in changed else earlier | corrected
        return options | changed
