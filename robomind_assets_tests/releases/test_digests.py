"""Released warehouses hold these digests. If this fails, they need a migration, not it a change."""

import pyarrow as pa

from robomind_assets.contract.images import digest_images
from robomind_assets.contract.vectors import digest_vectors
from robomind_assets.lake.storage.parquet import digest_column
from robomind_assets.sample.tree import AGILEX


def test_the_digests_in_ledgers():
    vectors = {name: [[float(at)] * 7] for at, name in enumerate(AGILEX.vector_columns)}
    assert digest_vectors(AGILEX, vectors) == "83ab60e2b488d3b0ef472d00403bd342"
    assert digest_images([b"one", b""]) == "124620d264421be3e01ec2cb175eff2d"


def test_the_digests_in_parquet_files():
    columns = ([1, None], ["a", "bc"], [[0.5, 1.5]], [True, None], [{"type": "t"}])
    assert [digest_column(pa.chunked_array([values])) for values in columns] == [
        "81a6ca41790eb03f",
        "79df468cbeb8e59d",
        "8774b5e5f3f44a87",
        "a94305237ba2b276",
        "059bbed515c0475c",
    ]
