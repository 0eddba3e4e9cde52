"""The turns and the picture that make a check look like the conversations and images around it.

A check never borrows them from a task: the worker would see that task twice, and it could make the
check's right answer wrong.
"""

from collections.abc import Sequence
from functools import cache
from io import BytesIO
from itertools import cycle

from annotation.text.translations import in_language

PICTURE_SIZE = (640, 400)
# It has no name, which tells it from a study's own images.
CHECK_IMAGE = {"name": "", "alt": "A drawing of a house and a tree on a green hill, under the sun."}

# These fit any query.
FILLER_RESPONSES = (
    "I can help with that. Could you tell me a little more about what you need?",
    "That depends on the details. What have you tried so far?",
)

SMALL_TALK = {
    "system": ["You are a helpful assistant. Keep your answers short and clear."],
    "user": [
        "Hello. I have a few everyday questions, if you have time.",
        "How long does it take to boil an egg?",
        "Thanks. And how often should I water a cactus?",
        "Good to know. How many millilitres are there in a tablespoon?",
        "What is a simple way to stop a door from squeaking?",
    ],
    "assistant": [
        "Of course. Ask them one at a time, and I will do my best.",
        "About six minutes for a soft yolk, and ten for a hard one.",
        "Every two or three weeks in summer, once the soil is dry, and hardly at all in winter.",
        "A tablespoon holds about fifteen millilitres.",
        "Put a drop of oil on each hinge, and swing the door a few times.",
    ],
}


def turns_around(query: str, response: str, roles: Sequence[str] = ()) -> list[dict[str, str]]:
    """Return a conversation that ends with these two, after small talk in the earlier `roles`."""
    last_user = max((index for index, role in enumerate(roles) if role == "user"), default=0)
    lines = {role: cycle(texts) for role, texts in SMALL_TALK.items()}
    turns = [(role, in_language(next(lines[role]))) for role in roles[:last_user] if role in lines]
    turns += [("user", query), ("assistant", response)] if response else [("user", query)]
    return [{"role": role, "content": content} for role, content in turns]


@cache
def check_picture() -> bytes:
    """Return the picture as a PNG file."""
    from PIL import Image, ImageDraw

    picture = Image.new("RGB", PICTURE_SIZE, "#cfe8f7")
    draw = ImageDraw.Draw(picture)
    draw.ellipse((500, 40, 580, 120), fill="#f7d154")
    draw.ellipse((-160, 250, 800, 620), fill="#7fb069")
    draw.rectangle((190, 190, 330, 290), fill="#f4efe6")
    draw.polygon([(172, 190), (260, 120), (348, 190)], fill="#b5533c")
    draw.rectangle((245, 235, 275, 290), fill="#6b4a32")
    draw.rectangle((422, 220, 440, 295), fill="#6b4a32")
    draw.ellipse((380, 135, 482, 237), fill="#3f7d4e")
    file = BytesIO()
    picture.save(file, "PNG")
    return file.getvalue()
