"""Runs the examples of the given pages each in an empty folder of its own.

A YAML block whose first line is `# name.yaml` is saved under that name. A page's Python blocks
run as one program, and so do the lines of its shell blocks that start with `jaxsim`. A
fragment that needs the reader's own files is marked `py` or `console`, and is left out.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

for page in map(Path, sys.argv[1:]):
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    shell = "".join(text for language, text in blocks if language == "sh")
    commands = [line for line in shell.splitlines() if line.startswith("jaxsim ")]
    program = "".join(text for language, text in blocks if language == "python")
    with tempfile.TemporaryDirectory() as folder:
        for language, text in blocks:
            if language == "yaml" and (named := re.match(r"# (\S+\.yaml)\n", text)):
                Path(folder, named[1]).write_text(text)
        for command in (["bash", "-ec", "\n".join(commands)], [sys.executable, "-c", program]):
            subprocess.run(command, check=True, cwd=folder, stdout=subprocess.DEVNULL)
    print(f"{page.name}: examples ran")
