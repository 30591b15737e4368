"""What an `s3://` URI says."""

import os
import re

from robomind_assets.errors import SettingError

# A Path object has already lost one of a URI's two slashes.
_URI = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+)://?(.*)", re.DOTALL)


def is_uri(path: str | os.PathLike[str]) -> bool:
    return bool(_URI.match(os.fspath(path)))


def parse_uri(uri: str | os.PathLike[str]) -> tuple[str, str]:
    """The bucket, and the key or prefix without a last slash. No error repeats the URI."""
    match = _URI.match(os.fspath(uri))
    assert match
    if match[1].lower() != "s3":
        raise SettingError(f"{match[1]}:// is not supported. Give a folder, or s3://BUCKET/PREFIX.")
    bucket, _, key = match[2].rstrip("/").partition("/")
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]*", bucket) or "?" in key:
        raise SettingError(
            "An S3 URI is s3://BUCKET/PREFIX, with no keys, port or ?options. Put those in "
            "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL."
        )
    if key and ({"", ".", ".."} & set(key.split("/")) or not key.isprintable()):
        raise SettingError("An S3 prefix is printable text with no //, . or .. in it. Correct it.")
    return bucket, key
