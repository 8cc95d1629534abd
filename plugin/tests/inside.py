"""Is run by QGIS as it starts. It installs the plugin as a user does, runs the tests, and ends QGIS."""

import faulthandler
import os
import traceback
import unittest

import pyplugin_installer
from qgis.PyQt.QtCore import QTimer


def run_tests():
    passed = False
    with open(os.environ["PLUGIN_REPORT"], "w", buffering=1) as report:
        faulthandler.enable(report)
        faulthandler.dump_traceback_later(600, exit=True, file=report)
        try:
            pyplugin_installer.instance().installFromZipFile(os.environ["PLUGIN_ZIP"])
            loader = unittest.TestLoader()
            loader.testNamePatterns = [f"*{pattern}*" for pattern in os.environ["PLUGIN_PATTERNS"].split()] or None
            result = unittest.TextTestRunner(report, verbosity=2).run(loader.discover(os.environ["PLUGIN_TESTS"]))
            passed = result.wasSuccessful() and result.testsRun > 0
        except Exception:  # noqa: BLE001
            traceback.print_exc(file=report)
    os._exit(0 if passed else 1)


QTimer.singleShot(0, run_tests)
