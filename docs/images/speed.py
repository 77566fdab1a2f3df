"""Draws the README's chart from the tables of docs/performance.md: python docs/images/speed.py"""

from pathlib import Path

from matplotlib.figure import Figure

HERE = Path(__file__).parent

# A row's work and peer, and its label in the chart.
HEADLINES = [
    ("A record: learn and scale, standard", "River", "A record: learn and scale"),
    ("A record: frozen, standard", "River", "A record: frozen"),
    ("A batch: learn, standard", "scikit-learn", "A batch: learn"),
    ("A batch: scale, standard", "scikit-learn", "A batch: scale"),
    ("A batch: scale, quantile", "scikit-learn", "A batch: ranks"),
    ("JSON, frozen", "Kafka Streams", "A JSON topic, on kafka-python"),
    ("JSON, frozen, on confluent-kafka", "Kafka Streams", "A JSON topic, on confluent-kafka"),
    ("CSV, 940 MB", "pandas with scikit-learn", "A large CSV file"),
    ("Parquet, 369 MB", "Polars", "A large Parquet file"),
]


def ratio_of(work: str, peer: str) -> float:
    lines = (HERE.parent / "performance.md").read_text(encoding="utf-8").splitlines()
    (row,) = (line for line in lines if line.startswith(f"| {work} |") and f"| {peer} |" in line)
    return float(row.split("|")[-2])


def main() -> None:
    rows = [(label, peer, ratio_of(work, peer)) for work, peer, label in reversed(HEADLINES)]
    figure = Figure(figsize=(8, 3.6), layout="constrained")
    axes = figure.subplots()
    labels, _, ratios = zip(*rows, strict=True)
    colours = ["#2a6f97" if ratio >= 1 else "#bc4b51" for ratio in ratios]
    bars = axes.barh(labels, [ratio - 1 for ratio in ratios], left=1, color=colours)
    for bar, (_, peer, ratio) in zip(bars, rows, strict=True):
        middle = bar.get_y() + bar.get_height() / 2
        axes.text(max(ratio, 1) * 1.06, middle, f"{ratio:.2g}x {peer}", va="center")
    axes.set(xscale="log", xlim=(0.25, 150), xlabel="Times as fast as the peer")
    axes.set_xticks([0.3, 1, 3, 10, 30], ["0.3", "1", "3", "10", "30"])
    axes.minorticks_off()
    axes.axvline(1, color="black", linewidth=0.8)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(HERE / "speed.png", dpi=110)


if __name__ == "__main__":
    main()
