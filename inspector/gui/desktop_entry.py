"""The menu entry, icon, file types and AppStream data of a Linux desktop."""

import shutil
import subprocess
import sys
from pathlib import Path

import platformdirs

from inspector.errors import InspectorError
from inspector.storage.files import write_atomically
from inspector.storage.paths import APP_ID, resource

_PLACES = {
    f"desktop/{APP_ID}.desktop": f"applications/{APP_ID}.desktop",
    f"desktop/{APP_ID}.metainfo.xml": f"metainfo/{APP_ID}.metainfo.xml",
    "desktop/mime.xml": f"mime/packages/{APP_ID}.xml",
    "icon.svg": f"icons/hicolor/scalable/apps/{APP_ID}.svg",
}


def _quoted(argument: str) -> str:
    """The desktop entry specification's two rounds of escapes."""
    for character in '\\"`$':
        argument = argument.replace(character, f"\\{character}")
    return '"' + argument.replace("\\", "\\\\").replace("%", "%%") + '"'


def install(remove: bool = False) -> list[Path]:
    """For this user. The entry starts this very installation, which need not be on the PATH."""
    if sys.platform != "linux":
        raise InspectorError("A menu entry can be installed only on Linux.")
    root = platformdirs.user_data_path()
    command = _quoted(sys.executable)
    if not getattr(sys, "frozen", False):
        command += " -P -m inspector"
    for source, place in _PLACES.items():
        if remove:
            (root / place).unlink(missing_ok=True)
        else:
            content = resource(source).read_bytes().replace(b"Exec=lm-inspector", f"Exec={command}".encode())
            write_atomically(root / place, content)
    for tool, folder in ("update-mime-database", "mime"), ("update-desktop-database", "applications"):
        if shutil.which(tool):
            subprocess.run([tool, root / folder], capture_output=True, check=False)
    return [root / place for place in _PLACES.values()]
