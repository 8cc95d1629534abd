import ast
import os
import socket
import zipfile
from configparser import ConfigParser
from pathlib import Path

from qgis.PyQt.QtCore import QTimer
from user import User, answer, buttons, pause, words


class TestProgram(User):
    def script(self, text):
        path = self.home / "satchel"
        path.write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)
        return str(path)

    def choose_program(self, path):
        self.patch("qgis.PyQt.QtWidgets.QFileDialog.getOpenFileName", lambda *_: (path, ""))
        self.choose("Choose the program")

    def test_a_program_that_is_missing_old_or_crashes(self):
        self.patch("satchel.program._candidates", list)
        self.choose("Join", answer("Cancel", "The program satchel was not found. Get satchel from"))
        self.choose_program(self.script("echo hello"))
        self.assertIn("is not a satchel that runs here", self.messages())
        self.choose_program(os.environ.get("SATCHEL_TEST_FORMAT1") or self.script("""echo '{"version": "v1.0.0"}'"""))
        self.assertIn("too old for this plugin", self.messages())
        crash = (
            """[ "$1" = version ] && echo '{"version": "v9", "supervision": 1}' || { printf 'panic: oh\\ngoroutine 1\\n' >&2; exit 2; }"""
        )
        self.choose_program(self.script(crash))
        self.choose("Join")
        self.assertEqual(self.messages(), "Satchel ended unexpectedly, with status 2. panic: oh")

    def test_a_sync_that_hangs_is_cancelled(self):
        self.start()
        self.edit("trees", 1, name="elm")
        with socket.create_server(("127.0.0.1", 0)) as silent:
            silent.setblocking(False)
            heard, timer = [], QTimer()

            # This runs only if QGIS stays responsive.
            def cancel_once_connected():
                try:
                    heard.append(silent.accept()[0])
                except BlockingIOError:
                    return
                buttons(self.plugin.panel)["Cancel"].click()

            timer.timeout.connect(cancel_once_connected)
            timer.start(20)
            self.sync(With=f"https://127.0.0.1:{silent.getsockname()[1]}")
            timer.stop()
            heard[0].close()
        self.assertEqual((len(heard), self.messages(), words(self.plugin.panel.cards)), (1, "", ""))
        self.round_trip()
        self.assertEqual(self.net.central.rows("SELECT name FROM trees WHERE fid = 1"), [("elm",)])

    def test_it_can_be_unloaded_during_a_sync(self):
        self.start()
        self.sync(Note=lambda _: QTimer.singleShot(5, self.restart))
        pause(500)
        self.assertEqual(self.faults, [])

    def test_the_zip_keeps_the_rules_of_the_repository(self):
        with zipfile.ZipFile(os.environ["PLUGIN_ZIP"]) as archive:
            names = archive.namelist()
            metadata = ConfigParser()
            metadata.read_string(archive.read("satchel/metadata.txt").decode())
            for name in names:
                self.assertRegex(name, r"^satchel/(LICENSE|metadata.txt|[\w/]+\.(py|svg|mo)|[\w/]*)$")
                if name.endswith(".py"):
                    ast.parse(archive.read(name), feature_version=(3, 8))
                    self.assertNotRegex(archive.read(name).decode(), r"shell=|os\.system|PyQt[56]|exec_\(")
        self.assertIn("satchel/LICENSE", names)
        self.assertLess(Path(os.environ["PLUGIN_ZIP"]).stat().st_size, 25e6)
        for key in ("name", "description", "about", "version", "author", "email", "homepage", "repository", "tracker"):
            self.assertTrue(metadata["general"][key], key)
        self.assertEqual([metadata["general"][f"qgis{end}Version"] for end in ("Minimum", "Maximum")], ["3.22", "4.99"])
