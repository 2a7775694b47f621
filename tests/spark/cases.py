"""Each case shows what Spark does with a raw tree, and then gets the exact rows through a mount."""
import gzip
import json
import os
import subprocess
import sys
import tarfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import pandas
import polars
import pyspark
from pyspark.sql import DataFrame, SparkSession

from measure import (PROGRAM, Timing, kept, kept_log, medians, mounted, parse_arguments, print_table, scratch, shell,
                     timed, timed_mount, warm)

SCHEMA = "id long, text string"
DAYS = (20210101, 20210102)
MANY = 2000
Times = Iterable[tuple[str, float]]


@contextmanager
def session(master: str, home: Path) -> Iterator[SparkSession]:
    settings = {"spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false", "spark.log.level": "OFF",
                "spark.driver.bindAddress": "127.0.0.1", "spark.driver.host": "127.0.0.1",
                "spark.master.rest.enabled": "false", "spark.sql.warehouse.dir": str(home / "warehouse")}
    spark = SparkSession.builder.master(master).config(map=settings).getOrCreate()
    try:
        yield spark
    finally:
        spark.stop()


def lines(ids: Iterable[int], ending: str = "\n") -> bytes:
    return "".join(json.dumps({"id": n, "text": f"row {n * 2654435761 % 2 ** 32:x}"}) + ending for n in ids).encode()


def write(root: Path, files: dict[str, bytes]) -> Path:
    for name, body in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(body)
    return root


def on_day(day: int, ids: Iterable[int]) -> Counter[tuple[int, int]]:
    return Counter((day, n) for n in ids)


def rows_of(frame: DataFrame) -> Counter[tuple[int, int]]:
    return Counter((row.dt, row.id) for row in frame.select("dt", "id").collect())


def failure_of(job: Callable[[], object]) -> str:
    try:
        job()
    except Exception as error:  # Spark wraps Java's exceptions in several ways
        return f"{error} {getattr(error, 'getStackTrace', str)()}"
    raise AssertionError("the job did not fail")


def plainfs(*arguments: str | Path, status: int = 0) -> dict[str, Any]:
    done = subprocess.run([PROGRAM, *arguments, "--json"], stdout=subprocess.PIPE, check=False)
    assert done.returncode == status, done
    return json.loads(done.stdout)


def assert_exact(spark: SparkSession, root: Path, expected: Counter[tuple[int, int]]) -> None:
    """Reads as jobs do, with no schema and no option."""
    frame = spark.read.json(str(root))
    assert frame.columns == ["id", "text", "dt"] and rows_of(frame) == expected
    text = spark.sparkContext.textFile(f"{root}/dt=*").collect()
    assert Counter(text) == Counter(lines(n for _, n in expected.elements()).decode().splitlines())


def truncated(home: Path, _runs: int) -> Times:
    whole = gzip.compress(lines(range(1000, 60_000)))
    raw = write(home / "raw", {f"dt={DAYS[0]}/a.json.gz": gzip.compress(lines(range(1000))),
                               f"dt={DAYS[1]}/cut.json.gz": whole[:len(whole) // 2]})
    with session("local[2]", home) as spark:
        assert "EOFException" in failure_of(lambda: spark.read.json(str(raw)).count())
        assert "EOFException" in failure_of(lambda: spark.sparkContext.textFile(f"{raw}/dt=*").count())
        with mounted(raw, home) as mount:
            assert_exact(spark, mount.point, on_day(DAYS[0], range(1000)))
            corrupt = plainfs("status", mount.point, status=1)["corrupt"]
            assert [item["path"] for item in corrupt] == [f"dt={DAYS[1]}/cut.json.gz"]
        ignoring = rows_of(spark.read.option("ignoreCorruptFiles", "true").schema(SCHEMA).json(str(raw)))
        assert len(ignoring) > 20_000
        with mounted(raw, home, options="on_error=salvage") as mount:
            assert_exact(spark, mount.point, ignoring)
    return []


def windows_archive(path: Path, members: dict[str, bytes]) -> None:
    """7-Zip writes GNU headers with mode 777 and no owner, and no padding after the end marker."""
    archive = b""
    for name, body in members.items():
        header = tarfile.TarInfo(name)
        header.size, header.mode = len(body), 0o777
        archive += header.tobuf(tarfile.GNU_FORMAT) + body + bytes(-len(body) % tarfile.BLOCKSIZE)
    write(path.parent, {path.name: gzip.compress(archive + bytes(2 * tarfile.BLOCKSIZE))})


def tar(home: Path, _runs: int) -> Times:
    raw = home / "raw"
    windows_archive(raw / f"dt={DAYS[0]}/export.tar.gz", {"export/a.json": lines(range(500), "\r\n"),
                                                          "export/deep/b.json": lines(range(500, 900), "\r\n")[:-2]})
    write(raw, {f"dt={DAYS[0]}/loose.json.gz": gzip.compress(lines(range(900, 1000))),
                f"dt={DAYS[1]}/c.json.gz": gzip.compress(lines(range(1000, 1100)))})
    expected = on_day(DAYS[0], range(1000)) + on_day(DAYS[1], range(1000, 1100))
    with session("local[2]", home) as spark:
        assert any("ustar" in line for line in spark.sparkContext.textFile(f"{raw}/dt=*").collect())
        assert rows_of(spark.read.schema(SCHEMA).json(str(raw))) != expected
        with mounted(raw, home) as mount:
            beside_folder = spark.read.json(str(mount.point / f"dt={DAYS[0]}"))
            assert sorted(row.id for row in beside_folder.collect()) == list(range(900, 1000))
        for options in ("flat", "flat,merge,hide_empty"):
            with mounted(raw, home, options=options) as mount:
                assert_exact(spark, mount.point, expected)
                assert_others_read(mount.point, expected)
    return []


def assert_others_read(root: Path, expected: Counter[tuple[int, int]]) -> None:
    query = "SELECT dt, id FROM read_json(?, hive_partitioning = true)"
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        assert Counter(database.execute(query, [f"{root}/*/*.json*"]).fetchall()) == expected
    assert Counter((int(path.parent.name.removeprefix("dt=")), n) for path in root.glob("*/*.json*")
                   for n in pandas.read_json(path, lines=True)["id"]) == expected
    assert Counter((int(path.parent.name.removeprefix("dt=")), n) for path in root.glob("*/*.json*")
                   for n in polars.read_ndjson(path)["id"]) == expected


def small_files(home: Path, runs: int) -> Times:
    expected: Counter[tuple[int, int]] = Counter()
    files = {f"dt={day}/_SUCCESS": b"" for day in DAYS}
    for number in range(MANY):
        day, ids = DAYS[number % len(DAYS)], range(100 * number, 100 * (number + 1) if number % 7 else 0)
        files[f"dt={day}/part-{number:05}.json.gz"] = gzip.compress(lines(ids))
        expected += on_day(day, ids)
    raw = write(home / "raw", files)
    compacted = write(home / "compacted", files)
    plainfs("compact", compacted, "-o", "index=none")

    with session("local[2]", home) as spark:
        def job(root: Path) -> object:
            return spark.read.json(str(root)).selectExpr("count(*)", "sum(id)", "sum(dt)").first()

        assert len(spark.read.json(str(raw)).inputFiles()) == MANY
        with mounted(raw, home, options="hide_empty") as mount:
            assert len(spark.read.json(str(mount.point)).inputFiles()) == MANY - len(range(0, MANY, 7))
        with mounted(raw, home, options="merge") as mount:
            for root in (mount.point, compacted):
                assert len(spark.read.json(str(root)).inputFiles()) == len(DAYS)
                assert_exact(spark, root, expected)
                assert_others_read(root, expected)
        yield from medians({
            "raw tree": lambda _: timed(lambda: job(raw)),
            "first mount with merge": lambda cache: timed_mount(raw, cache, lambda m: job(m.point), options="merge"),
            "after compact": lambda _: timed(lambda: job(compacted))}, runs).items()


def spark_output(home: Path, _runs: int) -> Times:
    """What Spark itself writes has sidecars with checksums of the compressed bytes."""
    raw, expected = home / "raw", on_day(DAYS[0], range(0, 4000, 2)) + on_day(DAYS[1], range(1, 4000, 2))
    with session("local[2]", home) as spark:
        frame = spark.range(0, 4000, numPartitions=6).selectExpr("id", f"{DAYS[0]} + id % 2 AS dt")
        frame.write.partitionBy("dt").json(str(raw), compression="gzip")
        assert len(list(raw.glob("*/.*.gz.crc"))) == 12
        for options in ("", "merge"):
            with mounted(raw, home, options=options) as mount:
                assert rows_of(spark.read.json(str(mount.point))) == expected
        plainfs("compact", raw, "--parts", "2", "-o", "index=none")
        assert len(list(raw.glob("*/*"))) == 4 and rows_of(spark.read.json(str(raw))) == expected
    return []


def contents(root: Path) -> dict[Path, bytes]:
    return {path.relative_to(root): path.read_bytes() for path in root.rglob("*") if path.is_file()}


def codecs(home: Path, _runs: int) -> Times:
    """Compacts what Spark writes in each of its codecs, empty parts included, and undoes that."""
    expected = on_day(DAYS[0], range(3000, 9000))
    with session("local[2]", home) as spark:
        frame = spark.range(0, 9000, numPartitions=12).where("id >= 3000").selectExpr("id", "'x' AS text")
        for codec in ("none", "gzip", "bzip2", "snappy", "lz4", "deflate"):  # its zstd needs a native Hadoop
            folder = home / codec / f"dt={DAYS[0]}"
            frame.write.json(str(folder), compression=codec)
            before = contents(folder)
            plainfs("compact", folder)
            assert len(list(folder.glob("[!._]*"))) == (9 if codec == "deflate" else 1), codec
            assert rows_of(spark.read.json(str(folder.parent))) == expected, codec
            if codec in ("none", "gzip"):
                assert_others_read(folder.parent, expected)
            plainfs("compact", folder, "--undo")
            assert contents(folder) == before and rows_of(spark.read.json(str(folder.parent))) == expected, codec
    return []


def spark_csv(home: Path, _runs: int) -> Times:
    """Spark escapes a quote with a backslash, and a quoted field may hold line ends."""
    with session("local[2]", home) as spark:
        frame = spark.range(0, 900, numPartitions=9).selectExpr("id", """'a 5" nail,\\nand more' AS text""")
        expected = Counter(map(tuple, frame.collect()))
        for codec in ("none", "gzip", "snappy"):
            for header in ("yes", "no"):
                folder = home / f"{codec}-{header}"
                frame.write.csv(str(folder), header=header == "yes", compression=codec)

                def read(root: Path) -> Counter[tuple[Any, ...]]:
                    table = spark.read.csv(str(root), SCHEMA, header=header == "yes", multiLine=True)
                    return Counter(map(tuple, table.collect()))

                with mounted(folder, home, options=f"merge,header={header}") as mount:
                    assert len(list(mount.point.glob("*.csv"))) == 1 and read(mount.point) == expected
                plainfs("compact", folder, "-o", f"header={header}", "--parts", "4")
                assert len(list(folder.glob("*.csv*"))) == 4 and read(folder) == expected
    return []


def iceberg_table(root: Path) -> None:
    """The files of a table as the Iceberg specification lays them out. Its library is not on conda-forge."""
    metadata = {"format-version": 2, "location": str(root), "snapshots": []}
    for version in (1, 2, 3):
        text = json.dumps(metadata | {"last-sequence-number": version}, indent=None if version < 3 else 2).encode()
        write(root, {f"metadata/v{version}.metadata.json": text, f"metadata/snap-{version}-1.avro": b"Obj\1",
                     f"metadata/0000{version}-{version:032x}.metadata.json.gz": gzip.compress(text + b"\n"),
                     "metadata/version-hint.text": b"3", f"data/0000{version}-0.parquet": b"PAR1\0PAR1"})


def not_parts(home: Path, _runs: int) -> Times:
    """A lake of files that look like parts, and that must come through `compact` and `merge` as they are."""
    lake = home / "warehouse"
    iceberg_table(lake / "iceberg")
    write(lake / "documents",
          {f"{n}.json.gz": gzip.compress(json.dumps({"id": n}, indent=2).encode()) for n in range(20)})
    with session("local[2]", home) as spark:
        def stream(batch: int) -> None:
            write(home / "arrivals", {f"{batch}.json": lines([batch])})
            spark.readStream.schema(SCHEMA).json(str(home / "arrivals")).writeStream.format("json").trigger(
                availableNow=True).start(str(lake / "sink"),
                                         checkpointLocation=str(lake / "checkpoint")).awaitTermination()

        for batch in range(3):
            stream(batch)
        spark.range(0, 100, numPartitions=3).write.format("json").bucketBy(4, "id").saveAsTable("bucketed")
        before = contents(lake)
        assert plainfs("compact", lake, status=1)["compacted"] == [] and contents(lake) == before

        stream(3)
        assert sorted(row.id for row in spark.read.json(str(lake / "sink")).collect()) == [0, 1, 2, 3]
        spark.catalog.refreshTable("bucketed")
        assert [spark.table("bucketed").where(f"id = {n}").count() for n in (5, 6, 7)] == [1, 1, 1]
        with mounted(lake, home, options="merge") as mount:
            assert spark.read.json(str(mount.point / "documents"), multiLine=True).count() == 20
            assert not list(mount.point.glob("bucketed/merged*")) + list(mount.point.glob("iceberg/*/merged*"))
    return []


def big_gzip() -> Path:
    """A folder with one gzip member that decodes to 1 GiB."""
    return kept("one-gzip-1G", lambda folder: shell(f"for _ in 1 2 3 4; do cat '{kept_log(256)}'; done |"
                                                    " pigz -1 >big.json.gz", folder))


def cluster(home: Path, runs: int) -> Times:
    source, options = big_gzip(), f"shared_index={home}/shared"
    count = 4 * int(shell("wc -l <log", kept_log(256).parent))
    warm(source)
    yield "plainfs index", timed(lambda: plainfs("index", source, "-o", f"index={home}/shared")).seconds
    # A local cluster starts its executors from a Spark folder, and writes their logs there.
    os.environ |= {"SPARK_HOME": str(Path(pyspark.__file__).parent), "SPARK_SCALA_VERSION": "2.13"}
    with session("local-cluster[2,1,1024]", home) as spark:
        def job(root: Path, split: bool) -> int:
            frame = spark.read.schema("ts long, level string").json(str(root))
            assert (frame.rdd.getNumPartitions() >= 8) == split
            rows = frame.where("level = 'INFO' AND ts >= 0").count()
            assert rows == count
            return rows

        def through_mount(cache: Path) -> Timing:
            return timed_mount(source, cache, lambda mount: job(mount.point, True), options=options)

        spark.range(0, 1000, numPartitions=8).count()
        yield from medians({"raw file, one task": lambda _: timed(lambda: job(source, False)),
                            "mount with shared_index": through_mount}, runs).items()


def halves(home: Path, _runs: int) -> Times:
    """Two workers, each with a mount and an empty cache of its own."""
    source = big_gzip()
    size = plainfs("index", source, "-o", f"index={home}/shared")["decoded_bytes"]
    expected = shell("cat log log | cksum", kept_log(256).parent)
    for number in range(2):
        with scratch() as cache, mounted(source, cache, options=f"shared_index={home}/shared") as mount:
            read = f"dd if=big.json bs=1M iflag=skip_bytes,count_bytes skip={number * size // 2} count={size // 2}"
            assert shell(f"{read} status=none | cksum", mount.point) == expected
            share = plainfs("status", mount.point)["decoded_bytes"] / size
            assert 0.5 <= share < 0.55
            yield f"share decoded by mount {number + 1}", share


CASES = {case.__name__.replace("_", "-"): case
         for case in (truncated, tar, small_files, spark_output, codecs, spark_csv, not_parts, cluster, halves)}


def run_cases(names: list[str], runs: int) -> Iterator[tuple[str, str, float | str]]:
    for name in names:
        with scratch() as home:
            yield from ((name, *figure) for figure in CASES[name](home, runs))
        yield name, "passed", ""


if __name__ == "__main__":
    arguments = parse_arguments(__doc__, CASES)
    if arguments.prepare:
        big_gzip()
        sys.exit()
    print_table(["case", "what", "seconds or share"], run_cases(arguments.cases, arguments.runs))
