"""Runs the plugin's tests inside the QGIS application, in a new profile into which it installs the zip.

usage: python3 launch.py PLUGIN.zip SATCHEL [PATTERN...]
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

# Without these, QGIS would fetch its news, fonts and the list of plugins.
SETTINGS = r"""
[core]
NewsFeed\httpsfeedqgisorg\disabled=true
httpsfeedqgisorg\disabled=true
[app]
news-feed\items\httpsfeedqgisorg\disabled=true
plugin_installer\checkOnStart=false
[plugin-manager]
automatically-check-for-updates=false
[fonts]
downloadMissingFonts=false
[qgis]
checkVersion=false
[PythonPlugins]
processing=false
db_manager=false
MetaSearch=false
grassprovider=false
sagaprovider=false
"""


def new_profile(home):
    """Returns the command that starts QGIS with a profile in a folder."""
    settings = Path(home, "profiles/default/QGIS/QGIS3.ini")
    settings.parent.mkdir(parents=True)
    settings.write_text(SETTINGS)
    return ["qgis", "--nologo", "--noversioncheck", "--profiles-path", str(home)]


def main(plugin, satchel, *patterns):
    here = Path(__file__).resolve().parent
    with tempfile.TemporaryDirectory() as home:
        report = Path(home, "report.txt")
        environment = {
            **os.environ,
            "QT_QPA_PLATFORM": "xcb",
            "HOME": home,
            "XDG_DATA_HOME": f"{home}/data",
            "PROJ_NETWORK": "OFF",
            "PYTHONDONTWRITEBYTECODE": "1",
            "PATH": f"{Path(satchel).resolve().parent}{os.pathsep}{os.environ['PATH']}",
            "PLUGIN_ZIP": str(Path(plugin).resolve()),
            "PLUGIN_TESTS": str(here),
            "PLUGIN_PATTERNS": " ".join(patterns),
            "PLUGIN_REPORT": str(report),
        }
        # The application of QGIS 3.22 crashes on Qt's offscreen platform.
        command = ["xvfb-run", "--auto-servernum", *new_profile(home), "--code", str(here / "inside.py")]
        ran = subprocess.run(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
        print(report.read_text() if report.exists() else "QGIS did not start the tests")
        if ran.returncode:
            said = [line for line in ran.stdout.splitlines() if "XCB error" not in line]
            print(f"QGIS ended with {ran.returncode}:", *said[:30], sep="\n")
        return ran.returncode != 0 or not report.exists()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
