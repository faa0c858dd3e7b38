# A one-folder build. packaging/freeze runs it.
from pathlib import Path

from PyInstaller.utils.hooks import collect_data_files, collect_submodules, copy_metadata

root = Path(SPECPATH).parent
# transformers and datasets read the versions of what is installed, and transformers its own source.
datas = [(str(root / "resources"), "inspector/resources"), *copy_metadata("lm-inspector", recursive=True)]
datas += collect_data_files("kernels")  # which newer versions of transformers import
analysis = Analysis(
    [str(root / "inspector/__main__.py")],
    pathex=[str(root)],
    datas=datas,
    hiddenimports=[*collect_submodules("inspector"), *collect_submodules("transformers.models")],
    excludes=["tkinter", "matplotlib", "pytest", "mypy", "hypothesis", "IPython"],
    module_collection_mode={"transformers": "py", "datasets": "pyz+py"},
)
program = EXE(PYZ(analysis.pure), analysis.scripts, exclude_binaries=True, name="lm-inspector")
COLLECT(program, analysis.binaries, analysis.datas, name="lm-inspector")
