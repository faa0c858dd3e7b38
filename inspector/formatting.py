"""Numbers and tokens as people read them."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)


_CONTROLS = {code: chr(0x2400 + code) for code in range(32)} | str.maketrans("\n\r\t\ufffe\uffff", "↵↵⇥��")


def visible(label: str) -> str:
    """A token's label with its blanks made visible, for places that show it alone."""
    shown = label.translate(_CONTROLS)
    return shown.strip() or "␣" * len(shown)


def percent(probability: float) -> str:
    size = abs(probability)
    return f"{probability:.{0 if size >= 0.0995 or size == 0 else 1 if size >= 0.001 else 3}%}"


def signed_percent(change: float) -> str:
    return f"{round(change, 3) + 0:+,.1%}".replace("-", "−")


def skipped_rows(reasons: Sequence[str], shown: int = 3) -> str:
    more = f" And {len(reasons) - shown:,} more." * (len(reasons) > shown)
    return f"Rows skipped: {len(reasons):,}. {' '.join(reasons[:shown])}{more}" if reasons else ""


def format_count(parameters: float) -> str:
    if parameters >= 1e9:
        return f"{parameters / 1e9:.1f}B"
    return f"{parameters / 1e6:.0f}M" if parameters >= 1e6 else f"{parameters / 1e3:.0f}k"


def format_bytes(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB" if size >= 1e6 else f"{size / 1e3:.0f} kB"
