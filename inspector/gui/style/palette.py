"""The light and the dark colours. Those that must be told apart stay apart for colour-blind viewers."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Palette:
    is_dark: bool = False
    background: str = "#f4f5f8"
    surface: str = "#ffffff"
    border: str = "#d3d7e0"
    text: str = "#1c2030"
    muted: str = "#5d6478"
    disabled: str = "#a2a8b8"
    accent: str = "#4f46c8"
    accent_strong: str = "#3c34a8"
    accent_pale: str = "#e9e7fb"
    accent_soft: str = "#a9a4ea"
    edited: str = "#b45309"
    surprise: str = "#f28a2e"
    removed: str = "#ffe3c7"
    added: str = "#d3e6ff"
    pending: str = "#e2e4ea"  # a cell that has no value
    series: tuple[str, ...] = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")  # Okabe and Ito's
    languages: dict[str, str] = field(default_factory=lambda: {"en": "#7fb0e8", "de": "#f5ad66"})
    paths: dict[str, str] = field(
        default_factory=lambda: {"intact": "#7261cb", "attention": "#f89a6b", "mlp": "#14602f"}
    )
    # The paper and the ink of each kind of notice.
    notices: dict[str, tuple[str, str]] = field(
        default_factory=lambda: {
            "error": ("#fdecec", "#9b1c1c"),
            "warning": ("#fff4dc", "#7a4a00"),
            "success": ("#e6f6ea", "#17602e"),
        }
    )

    def language(self, code: str) -> str:
        """Any language's colour. The first two of `series` are left out, as they look like English and German."""
        others = self.series[2:]
        return self.languages.get(code) or others[sum(code.encode()) % len(others)]


LIGHT = Palette()
DARK = Palette(
    is_dark=True,
    background="#181a22",
    surface="#22252f",
    border="#414758",
    text="#e8eaf1",
    muted="#a5acbf",
    disabled="#666d80",
    accent="#a7a1ff",
    accent_strong="#c8c4ff",
    accent_pale="#383561",
    accent_soft="#7770d6",
    edited="#f5ad66",
    surprise="#b8590a",
    removed="#6a3f14",
    added="#1f4778",
    pending="#353946",
    series=("#56b4e9", "#f07c26", "#1fc596", "#e08fbd", "#f0e442", "#a7a1ff"),
    languages={"en": "#4a86cf", "de": "#d2802c"},
    paths={"intact": "#8878f0", "attention": "#d9622b", "mlp": "#a6ecb8"},
    notices={"error": ("#4a2226", "#ffc0c0"), "warning": ("#463617", "#ffd98f"), "success": ("#1c3c2a", "#a8ebbd")},
)
