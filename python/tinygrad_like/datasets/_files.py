"""Finding a data set's files: in TG_DATA_DIR, in a download folder, or on the web."""

import os
from typing import NamedTuple

Root = str | os.PathLike[str] | None


class DatasetError(RuntimeError):
    """A data set's files are missing, cannot be downloaded, or are damaged."""


class Source(NamedTuple):
    """Where a data set is published, and where its files are kept."""

    name: str  # downloads go to root/name/raw, where torchvision keeps them too
    folder: str  # under TG_DATA_DIR
    url: str
    checksums: dict[str, str]  # by file name, as "algorithm:digest"


def locate(source: Source, root: Root, download: bool | None) -> dict[str, str]:
    """The path of each of the source's files, which are downloaded if needed and allowed."""
    import pooch

    if download is None:
        download = root is None
    root = pooch.os_cache("tinygrad_like") if root is None else root
    downloads = os.path.join(os.path.expanduser(root), source.name, "raw")
    return {
        name: _in_data_dir(source, name) or _downloaded(source, name, downloads, download)
        for name in source.checksums
    }


def _in_data_dir(source: Source, name: str) -> str | None:
    data_dir = os.environ.get("TG_DATA_DIR")
    if not data_dir:
        return None
    path = os.path.join(os.path.expanduser(data_dir), source.folder, name)
    if not os.path.isfile(path):
        return None
    # A gzip file carries a checksum of its own, and a packager may have compressed it anew.
    if not name.endswith(".gz") and not _is_intact(path, source.checksums[name]):
        raise DatasetError(f"{path} is cut off or changed: replace it with {source.url}{name}")
    return path


def _downloaded(source: Source, name: str, folder: str, download: bool) -> str:
    import pooch

    path = os.path.join(folder, name)
    if download:
        try:
            # pooch writes to a temporary file, and moves it here only if the checksum is right.
            pooch.retrieve(
                source.url + name, source.checksums[name], name, folder, progressbar=True
            )
        except (OSError, ValueError) as error:
            problem = f"{source.name}: could not download {name}: {error}"
            raise DatasetError(f"{problem}\n{_manual_steps(source, folder)}") from error
    elif not _is_intact(path, source.checksums[name]):
        problem = f"{source.name}: {path} is missing or damaged. Pass download=True to fetch it."
        raise DatasetError(f"{problem}\n{_manual_steps(source, folder)}")
    return path


def _is_intact(path: str, checksum: str) -> bool:
    import pooch

    algorithm, digest = checksum.split(":")
    return os.path.isfile(path) and bool(pooch.file_hash(path, algorithm) == digest)


def _manual_steps(source: Source, folder: str) -> str:
    urls = "".join(f"  {source.url}{name}\n" for name in source.checksums)
    return (
        f"To work offline, get these files elsewhere:\n{urls}"
        f"and put them, as they are, in {folder}\n"
        f"or in DIR/{source.folder}, with the environment variable TG_DATA_DIR set to DIR."
    )
