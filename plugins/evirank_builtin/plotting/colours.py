"""The colours of the figures. "C0" and its like are those of evirank's style."""

from matplotlib.colors import to_hex, to_rgb

BLUE, ORANGE = "C0", "C1"
SERIES = tuple(f"C{number}" for number in range(7))
"""For lines and marks. The palette's yellow is too pale for them."""
FILLS = ("C0", "C4", "C2", "C3", "C5", "C1", "C7")
INK, GREY, PALE, FAINT, WHITE = "#1a1a1a", "#666666", "#c4c4c4", "#f2f2f2", "#ffffff"


def tint(colour: str, strength: float) -> str:
    """Mix a colour with white: strength 0 is white and 1 the colour itself."""
    red, green, blue = (1 - strength * (1 - part) for part in to_rgb(colour))
    return to_hex((red, green, blue))


def ink_on(colour: str) -> str:
    """Return the colour of text that is easiest to read on a background."""
    red, green, blue = (part**2.2 for part in to_rgb(colour))
    return INK if 0.2126 * red + 0.7152 * green + 0.0722 * blue > 0.2 else WHITE
