"""Start a study from what the researcher wants to learn."""

from itertools import chain, count
from typing import Any

from django.db import transaction
from django.utils.text import slugify

from annotation.models import Study, User
from annotation.studies.editing import create_study
from annotation.studies.pairs import pair_settings

# With an odd number, two answers cannot tie.
RATINGS_FOR_A_LABEL = 5


def goal_settings(goal: str) -> dict[str, Any]:
    """Return where a new study with this goal differs from any other. `suit_defaults` words it."""
    if goal == Study.Goal.PAIRS:
        return pair_settings(Study())
    if Study(goal=goal).wants_labels:
        return {"ratings_per_task": RATINGS_FOR_A_LABEL}
    return {}


@transaction.atomic
def start_study(*, goal: str, title: str, by: User | None, **fields: Any) -> Study:
    """Create a draft for real workers, with a short name that is made from its title."""
    fields = {"slug": _free_slug(title), **goal_settings(goal), **fields}
    return create_study(Study(goal=goal, title=title, **fields), by=by)


def _free_slug(title: str) -> str:
    stem = slugify(title.replace("_", " "))[:50].strip("-") or "study"
    taken = set(Study._base_manager.filter(slug__startswith=stem).values_list("slug", flat=True))
    slugs = chain([stem], (f"{stem}-{number}" for number in count(2)))
    return next(slug for slug in slugs if slug not in taken)


def awaits_first_file(study: Study) -> bool:
    """Whether its first file may still decide what kind of study it is."""
    is_new = study.origin == Study.Origin.LIVE and study.state == Study.State.DRAFT
    return bool(study.goal) and is_new and not study.tasks.exists()
