"""Building and starting the Go extender that does nothing."""

import os
import subprocess
from pathlib import Path

from extender.sandbox.children import free_port
from extender.sandbox.control_plane import ControlPlane, Serving
from extender.sandbox.programs import fetch


def start_idle_extender(plane: ControlPlane) -> Serving:
    program, source = plane.folder / "idle-extender", Path(__file__).with_name("idle_extender.go")
    environment = os.environ | {"CGO_ENABLED": "0", "GOTOOLCHAIN": "local"}
    subprocess.run([fetch("go-nocgo") / "go", "build", "-o", program, source], env=environment, check=True)
    port = free_port()
    serving = Serving(plane.spawn("idle-extender", [program, f"127.0.0.1:{port}"]), port)
    serving.child.wait_until("the Go extender", lambda: serving.status("/"))
    return serving
