"""The commands of Grid Engine, LSF, PBS and Slurm, as far as the profiles use them, from those schedulers' manuals.

Run as: stand_in_scheduler.py FOLDER SCHEDULER COMMAND [ARGUMENTS]. There is one job. The folder's `state` is its state
in the scheduler's own words, or `forgotten`, or `silent` while the server does not answer.
"""

import json
import subprocess
import sys
from pathlib import Path

SUBMITTED = {"sge": "42", "lsf": "Job <42> is submitted to default queue <normal>.", "pbs": "42.server", "slurm": "42"}
SILENT = {
    "sge": "error: commlib error: got select error (Connection refused)",
    "lsf": "LSF is down. Please wait ...",
    "pbs": "qstat: cannot connect to server server (errno=15010)",
    "slurm": "slurm_load_jobs error: Unable to contact slurm controller (connect failure)",
}


def submit(folder, scheduler, arguments):
    script = sys.stdin.read() if scheduler == "lsf" else Path(arguments[-1]).read_text()
    # Without the submitter's environment, as many sites have it.
    environment = {"PATH": "/usr/bin:/bin", "HOME": str(folder / "home")}
    subprocess.run(["/bin/sh", "-c", script], env=environment, capture_output=True, check=True)
    return SUBMITTED[scheduler], 0


def status(scheduler, state, arguments):
    if scheduler == "sge":
        header = "job-ID prior name user state submit/start at queue slots\n-----\n  420 0.5 other me r 01/01 q 1"
        return header + ("" if state == "forgotten" else f"\n   42 0.5 cytoshift- me {state} 01/01 q 1"), 0
    if state == "forgotten":
        gone = {"lsf": "Job <42> is not found", "pbs": "qstat: Unknown Job Id 42.server"}
        return gone.get(scheduler, "slurm_load_jobs error: Invalid job id specified"), 1
    if scheduler != "pbs":
        return state, 0
    letter, _, code = state.partition(":")
    if letter == "F" and "-x" not in arguments:
        return "qstat: 42.server Job has finished, use -x or -H to obtain historical job information", 35
    return f"Job Id: 42.server\n    job_state = {letter}\n    Exit_status = {code}", 0


def main(folder, scheduler, command, *arguments):
    folder = Path(folder)
    with (folder / "calls").open("a") as calls:
        print(json.dumps([command, *arguments]), file=calls)
    state = (folder / "state").read_text()
    if state == "silent":
        return SILENT[scheduler], 1
    if command in ("qsub", "bsub", "sbatch"):
        return submit(folder, scheduler, arguments)
    if command in ("qstat", "bjobs", "squeue"):
        return status(scheduler, state, arguments)
    return "42.server" if command == "qselect" else "", 0


if __name__ == "__main__":
    said, code = main(*sys.argv[1:])
    print(said, file=sys.stderr if code else sys.stdout)
    sys.exit(code)
