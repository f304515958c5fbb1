"""workflow_step.py FILE NAME: runs one step of a GitHub workflow, with the workflow's own variables."""

import os
import subprocess
import sys
from pathlib import Path

import yaml

workflow = yaml.safe_load(Path(sys.argv[1]).read_text())
steps = [step for job in workflow["jobs"].values() for step in job.get("steps", [])]
[script] = [step["run"] for step in steps if step.get("name") == sys.argv[2]]
sys.exit(subprocess.call(["bash", "-eo", "pipefail", "-c", script], env={**os.environ, **workflow["env"]}))
