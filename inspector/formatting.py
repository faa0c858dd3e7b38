"""Numbers and tokens as people read them."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


_CONTROLS = {code: chr(0x2400 + code) for code in range(32)} | str.maketrans("\n\r\t\ufffe\uffff", "↵↵⇥��")


def visible(label: str) -> str:
    """A token's label with its blanks made visible, for places that show it alone."""
    shown = label.translate(_CONTROLS)
    return shown.strip() or "␣" * len(shown)


def percent(probability: float) -> str:
    size = abs(probability)
    if size >= 0.0995 or size == 0:  # from here on, one decimal would round to 10.0%
        return f"{probability:.0%}"
    return f"{probability:.1%}" if size >= 0.001 else f"{probability:.3%}"


def signed_percent(change: float) -> str:
    rounded = round(change, 3) + 0  # the sum turns -0.0 into 0.0
    return f"{rounded:+,.1%}".replace("-", "−")


def skipped_rows(reasons: Sequence[str], shown: int = 3) -> str:
    if not reasons:
        return ""
    text = f"Rows skipped: {len(reasons):,}. {' '.join(reasons[:shown])}"
    return f"{text} And {len(reasons) - shown:,} more." if len(reasons) > shown else text


def format_count(parameters: float) -> str:
    if parameters >= 1e9:
        return f"{parameters / 1e9:.1f}B"
    if parameters >= 1e6:
        return f"{parameters / 1e6:.0f}M"
    return f"{parameters / 1e3:.0f}k"


def format_bytes(size: float) -> str:
    if size >= 1e9:
        return f"{size / 1e9:.1f} GB"
    if size >= 1e6:
        return f"{size / 1e6:.0f} MB"
    return f"{size / 1e3:.0f} kB"
