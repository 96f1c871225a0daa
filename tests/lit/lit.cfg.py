# ruff: noqa: F821  (lit supplies `config`)
import os

import lit.formats

config.name = "oarlock"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.test_source_root = os.path.dirname(__file__)
config.test_exec_root = os.path.join(config.test_source_root, "..", "..", "build", "lit")
