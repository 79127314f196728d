"""Made-up runs of a history."""

from inferdiff.records.history import PastRun, Point

TIMED = ("latency", "latency_p99", "cpu_time", "first_inference", "load_time")


def run(night, slower, baseline="1.0", models=("m",)):
    ratios = dict.fromkeys(TIMED, slower) | {"peak_memory": 1.0} | dict.fromkeys(("status", "outputs", "leak"))
    same = {"framework": "onnxruntime", "target": "cpu", "baseline": baseline, "workload": "", "verdict": "same"}
    points = [
        Point(model=model, aspect=aspect, ratio=ratio, measurement=str(night), release=f"2.0.dev{night}", **same)
        for model in models
        for aspect, ratio in ratios.items()
    ]
    return PastRun(id=f"{night:06}", started=f"night {night}", machine="any", points=points)
