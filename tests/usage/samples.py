"""Records of use, in the forms that test_real_sacct.py and test_real_prometheus.py prove."""

import json
from datetime import datetime, timedelta

from planner.catalogue.snapshot import bundled

GIB = 2**30
COLUMNS = "JobID JobName User State Start Elapsed NNodes NTasks AllocTRES TotalCPU MaxRSS TRESUsageInTot"
START = 1_790_000_000


def price(name):
    return float(bundled("us-east-1").prices[name].on_demand.hourly)


def clock(hours):
    seconds = round(hours * 3600)
    return (
        f"{seconds // 86400}-" * (seconds >= 86400)
        + f"{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    )


def job(number, name="train", hours=10, cpus=48, gpus=4, memory="160G", busy=3, rss="30G", gpu=(90, "16G"), **changes):
    """Its line and its batch step's. It starts `number` days into a month."""
    shared = {
        "State": "COMPLETED",
        "Start": (datetime(2026, 11, 1) + timedelta(days=number)).isoformat(),
        "Elapsed": clock(hours),
        "NNodes": "1",
        "AllocTRES": f"cpu={cpus},{f'gres/gpu={gpus},' * bool(gpus)}mem={memory},node=1",
        "TotalCPU": clock(hours * busy),
        **changes,
    }
    used = f"gres/gpumem={gpu[1]},gres/gpuutil={gpu[0]},mem={rss}" if gpu else f"mem={rss}"
    step = {"JobID": f"{number}.batch", "JobName": "batch", "User": "", "NTasks": "1", "MaxRSS": rss}
    return [{"JobID": str(number), "JobName": name, "User": "alice"} | shared, shared | step | {"TRESUsageInTot": used}]


def runs(count=3, first=1, **options):
    return [job(number, **options) for number in range(first, first + count)]


def sacct(*jobs, columns=COLUMNS):
    names = columns.split()
    return "".join(
        "|".join(cells) + "\n" for cells in [names, *([row.get(n, "") for n in names] for j in jobs for row in j)]
    )


def pods(count=1, hours=48, **changes):
    """Of one Deployment, side by side."""
    pod = {
        "namespace": "ml",
        "kind": "Deployment",
        "name": "embed",
        "container": "main",
        "instance_type": "g5.12xlarge",
        "start": START,
        "end": START + hours * 3600,
        "hours": hours,
        "accelerators": 1,
        "requests": {"cpu": 8000, "memory": 100 * GIB},
        "limits": {"memory": 100 * GIB},
        "peaks": {"cpu": 4000, "memory": 10 * GIB},
        "cpu_p95": 2000,
        "gpus": {"busy": 0.75, "working": 1, "memory": 15 * GIB},
    }
    return [{"pod": f"embed-{number}", **pod, **changes} for number in range(count)]


def export(*own):
    return json.dumps({"nodefit_usage": 1, "pods": own})


def codes(answer):
    return {each.code for each in answer.findings}


def said(answer, code):
    return " ".join(f"{each.message} {each.fix}" for each in answer.findings if each.code == code)
