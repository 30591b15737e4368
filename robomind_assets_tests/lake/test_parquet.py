import tempfile

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from robomind_assets.lake.storage import parquet
from robomind_assets.lake.storage.folder import FolderStore

KINDS = {
    pa.int32(): st.integers(-9, 9),
    pa.bool_(): st.booleans(),
    pa.string(): st.text(max_size=3),
    pa.list_(pa.float64(), 2): st.lists(st.floats(0, 1), min_size=2, max_size=2),
    pa.map_(pa.string(), pa.int32()): st.dictionaries(st.text(max_size=1), st.integers(0, 1)),
}


@given(st.sampled_from(list(KINDS)), st.data())
def test_a_columns_digest_goes_by_its_values_alone(kind, data):
    values, others = (
        data.draw(st.lists(st.none() | KINDS[kind], min_size=4, max_size=4)) for _ in "ab"
    )
    whole, cut = pa.array(others + values, kind), data.draw(st.integers(0, 4))
    column = pa.chunked_array([whole[4 : 4 + cut], whole[4 + cut :]])
    digest = parquet.digest_column(column)
    assert digest == parquet.digest_column(pa.chunked_array([whole[4:]]))
    is_equal = whole[:4].to_pylist() == column.to_pylist()
    assert (digest == parquet.digest_column(pa.chunked_array([whole[:4]]))) == is_equal

    encoded, ending = parquet.encode(pa.table({"c": column}))
    with tempfile.TemporaryDirectory() as folder:
        (store := FolderStore(folder)).put(path := f"t/bucket-0/data{ending}", encoded.to_pybytes())
        assert parquet.read_columns(store, path, ["c"], 4)[0].to_pylist() == column.to_pylist()
