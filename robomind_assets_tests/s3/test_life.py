import pytest

from robomind_assets_tests.life.test_life import live
from robomind_assets_tests.s3.server import new_prefix

pytestmark = pytest.mark.s3


def test_a_warehouse_in_a_bucket_stays_right(request, endpoint, tmp_path):
    live(max(1, request.config.getoption("--life-stories") // 2), tmp_path, new_prefix)
