"""Store the images that a study's tasks name. An upload is stored whole or not at all."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from django.db.models.functions import Length

from annotation import limits
from annotation.database import bulk
from annotation.database.locking import locked, outdate_results
from annotation.errors import CasebenchError
from annotation.importing.staging import StagedWriter, staged_writer
from annotation.jobs.runner import Report
from annotation.models import Image, Study, Task, User
from annotation.reading import RowError
from annotation.reading.basics.conversations import plain_path, read_alt
from annotation.reading.basics.messages import FAULTS_SHOWN
from annotation.reading.images.unpacking import ImageFile, files_in, is_zip, match_files
from annotation.records.images import image_problems, named_images
from annotation.records.log import log_event
from annotation.text.words import count, quote, quote_all

# The name and the content of each file that was sent, which is an image or a zip of them.
Files = Sequence[tuple[str, bytes]]
FIELDS = ("name", "media_type", "width", "height", "sha256", "content")


class NewImages:
    """Uploaded images that are encoded and ready to be stored. Making one raises any refusal."""

    def __init__(
        self, study: Study, files: list[ImageFile], names: Collection[str], report: Report
    ) -> None:
        # Imported here so that a process which serves only workers never loads Pillow.
        from annotation.reading.images import encoding

        found = match_files(files, names)
        used = {file.path for file in found.values()}
        unused = [file.path for file in files if file.path not in used]
        if not found:
            wanted = f"They name {quote_all(list(names), most=5)}."
            raise CasebenchError(
                f"No task names {quote_all(unused, most=5) or 'a file in the upload'}. "
                + (wanted if names else "Import tasks with a column “image” first.")
            )
        kept = study.images.values_list("name", "sha256", Length("content")) if study.pk else []
        hashes = {name: digest for name, digest, _ in kept}
        total = sum(size for name, _, size in kept if name in names and name not in found)
        # Sizes and headers are checked first, since that takes a moment and encoding does not.
        faults = []
        for file in found.values():
            try:
                limits.IMAGE.check(file.size, quote(file.path))
                encoding.check_header(file.path, file.read())
            except CasebenchError as error:
                faults.append(str(error))
        _refuse(faults)
        self.pictures = {}
        for done, (name, file) in enumerate(found.items()):
            report(done / len(found), "Encoding the images")
            try:
                picture = self.pictures[name] = encoding.reencode(file.path, file.read())
            except CasebenchError as error:
                faults.append(str(error))
                continue
            total += len(picture.content)
            limits.ALL_IMAGES.check(total, f"With {quote(file.path)}, it")
        _refuse(faults)
        changed = [
            name
            for name, picture in self.pictures.items()
            if name in hashes and hashes[name] != picture.sha256
        ]
        if changed and study.state != Study.State.DRAFT:
            raise CasebenchError(
                f"The study has ratings, so its image {quote(changed[0])} cannot be replaced."
            )
        new = self.pictures.keys() - hashes.keys()
        self.sentences = [f"Images: {count(len(found), 'file')} ({len(new):,} new)."]
        scaled = [name for name, picture in self.pictures.items() if picture.is_scaled_down]
        groups = {
            "Replaced": changed,
            "Scaled down": scaled,
            "Named by no task, and left out": unused,
        }
        for label, group in groups.items():
            if group:
                self.sentences.append(f"{label}: {count(len(group), 'file')} ({quote_all(group)}).")

    def stage(self, writer: StagedWriter) -> None:
        for name, picture in self.pictures.items():
            with bulk.short_transaction():
                row = [name, *(getattr(picture, field) for field in FIELDS[1:])]
                writer.insert(Image, FIELDS, [row])

    def make_room(self, study: Study) -> None:
        """Delete the images that these replace. The caller holds the study's lock."""
        delete_images(study, self.pictures)


def _refuse(faults: list[str]) -> None:
    if faults:
        more = len(faults) - FAULTS_SHOWN
        lines = [*faults[:FAULTS_SHOWN], *([f"And {more:,} more."] if more > 0 else [])]
        raise CasebenchError("\n".join(["No image was stored.", *lines]))


def unpack(files: Files) -> list[ImageFile]:
    return [each for filename, content in files for each in files_in(filename, content)]


def delete_images(study: Study, names: Iterable[str]) -> None:
    for chunk in bulk.in_chunks(names):
        study.images.filter(name__in=chunk).delete()


def require_changeable(study: Study) -> None:
    if study.is_frozen:
        raise CasebenchError(f"“{study.slug}” has opened, so its images are fixed.")


def add_images(
    *,
    study: Study,
    files: Files,
    by: User | None,
    name: str = "",
    alt: str = "",
    report: Report = lambda share, step: None,
) -> dict[str, Any]:
    """Store images, and say what that did and what is still missing.

    A single image can be given the `name` by which tasks know it, and its `alt` text.
    """
    require_changeable(study)
    if (name or alt) and (len(files) != 1 or is_zip(files[0][0])):
        raise CasebenchError(
            "A name or an alternative text goes with one image, not with a zip or more."
        )
    unpacked = unpack(files)
    names: Collection[str] = named_images(study.tasks.all())
    if name:
        unpacked = [unpacked[0]._replace(path=_known_name(name, names))]
    images = NewImages(study, unpacked, names, report)
    with staged_writer() as writer:
        images.stage(writer)
        with locked(study.pk) as current:
            require_changeable(current)
            is_rated_since = current.state != study.state
            if is_rated_since or images.pictures.keys() - named_images(current.tasks.all()).keys():
                raise CasebenchError("The study changed during the upload. Upload it again.")
            images.make_room(current)
            writer.move_to(current)
            log_event(current, "import", " ".join(images.sentences), by=by)
            outdate_results(current)
            if alt:
                set_alt(study=current, name=next(iter(images.pictures)), alt=alt, by=by)
    return {
        "images": list(images.pictures),
        "changes": images.sentences,
        "warnings": image_problems(study.tasks.all(), study),
    }


def _known_name(typed: str, names: Collection[str]) -> str:
    if plain_path(typed) not in names:
        raise CasebenchError(f"No task names the image {quote(typed)}.")
    return plain_path(typed)


def set_alt(*, study: Study, name: str, alt: str, by: User | None) -> None:
    """Give an image this alternative text, in every task that shows it."""
    try:
        text = read_alt(alt)
    except RowError as error:
        raise CasebenchError(f"For {quote(name)}, {error}") from None
    if not text:
        raise CasebenchError(f"{quote(name)} needs an alternative text: say what it shows.")
    with locked(study.pk) as current:
        require_changeable(current)
        name = _known_name(name, named_images(current.tasks.all()))
        changed = []
        for task in current.tasks.exclude(images=[]).only("images", "study"):
            images = [
                each | {"alt": text} if each["name"] == name else each for each in task.images
            ]
            if images != task.images:
                task.images = images
                changed.append(task)
        Task.objects.bulk_update(changed, ["images"], batch_size=500)
        if changed:
            outdate_results(current)
            log_event(current, "settings", f"Changed the alternative text of {quote(name)}.", by=by)


def list_images(study: Study) -> list[dict[str, Any]]:
    """Describe each image that the tasks name. Those that lack a file or a text come first."""
    stored = {each["name"]: each for each in study.images.values(*FIELDS[:-1])}
    rows = [
        {
            **dict.fromkeys(FIELDS[:-1]),
            **stored.get(name, {"name": name}),
            "is_uploaded": name in stored,
            "alt": [text for text in alts if text],
            "lacks_alt": "" in alts,
        }
        for name, alts in named_images(study.tasks.all()).items()
    ]
    return sorted(rows, key=lambda row: (row["is_uploaded"], not row["lacks_alt"]))
