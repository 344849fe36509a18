"""Puts the static binary, its completions, the manual and the licences into the wheel."""

import subprocess
import tempfile
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Binary(BuildHookInterface):  # type: ignore[misc, type-arg, unused-ignore]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.stage = tempfile.TemporaryDirectory()
        subprocess.run(["scripts/stage.sh", self.stage.name], cwd=self.root, check=True)
        build_data["shared_scripts"] = {f"{self.stage.name}/bin/branchflip": "branchflip"}
        build_data["shared_data"] = {f"{self.stage.name}/share": "share"}
        build_data["pure_python"], build_data["tag"] = False, "py3-none-linux_x86_64"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.stage.cleanup()
