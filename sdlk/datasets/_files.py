"""Find a data file locally, or download it, and check it against its checksum."""

import os
from pathlib import Path

import numpy as np

from .._typing import Array

Folder = str | os.PathLike[str]

_RETRIES = 2
_GITHUB = "https://raw.githubusercontent.com"
ADDRESSES = {
    "office_caltech_surf": f"{_GITHUB}/viggin/domain-adaptation-toolbox/"
    "2a991816a0ac39043b526c2b0cbe01bc844d8890/ToRelease_GFK/data/",
    "mnist_usps_2000": f"{_GITHUB}/AngryCarrot/JDA/12167daf32b01a07b85fdfa3db57a42b3be7eefe/data/",
    "reuters": f"{_GITHUB}/ChristophRaab/nso/"
    "686490ad64ddd8f1d020f6178f95764b0b8e92ca/data/Reuters/",
    "mnist": "https://ossci-datasets.s3.amazonaws.com/mnist/",
    "usps": f"{_GITHUB}/niuers/Learning-From-Data-A-Short-Course/"
    "879a698b960e5867f7c2b11f8938fa89c3d21839/data/",
    "heart": f"{_GITHUB}/aarushkachhawa/Heart-Disease-Detection/"
    "955796899bf31b17233c237973cbb0b0a54ad848/",
    "corn": f"{_GITHUB}/B-Analytics/diPLSlib/0d6a085147df428364ab29fa68f8a4c9f83ffe7f/data/",
    "pancreas": f"{_GITHUB}/SydneyBioX/scClassify/74fe32784b401492da0fd203736f39bcd6f2a2c5/data/",
    "gas": f"{_GITHUB}/BrechtDewilde1/BDProject/92224f33465d8f76d82d9f3083027675f23b1c18/data/",
    "svhn": "http://ufldl.stanford.edu/housenumbers/",
}
CHECKSUMS = {
    "office_caltech_surf/Caltech10_SURF_L10.mat": (
        "4f9334c8ced489d5054de97a5fd51a61f017f3bcd1f38c9a85c6d78cb9d7bda5"
    ),
    "office_caltech_surf/amazon_SURF_L10.mat": (
        "df32548b994e18d364c99e1f317e1fae100597259f0423a41b90f4f68187bb1f"
    ),
    "office_caltech_surf/dslr_SURF_L10.mat": (
        "44d673c68e1d07b837893aa74dba3b986e4a6cc3fd66f0dd357683bdef059216"
    ),
    "office_caltech_surf/webcam_SURF_L10.mat": (
        "a6a9c78b4b7181dfbb58bcfd351d4ebd737f171c31247b8884948aa156d3f700"
    ),
    "mnist_usps_2000/MNIST_vs_USPS.mat": (
        "2b87e5a793e77826417e6c483e0850d6666c9746717bce2561db43f3f30efd4d"
    ),
    "reuters/org_vs_people_1.mat": (
        "b1b15606db6587bfc29865823a56f0488f74d6cbf38c661afab963a9a81a9f6b"
    ),
    "reuters/org_vs_place_1.mat": (
        "6be2c7ef1823bda2c1d6b19b0f5ff8248b2a704542e943085626ec104e85420a"
    ),
    "reuters/people_vs_place_1.mat": (
        "a518f905101a170e22f1550fa52d5f182c3dd533281ac515b59d04a25c9f181a"
    ),
    "mnist/t10k-images-idx3-ubyte.gz": (
        "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6"
    ),
    "mnist/t10k-labels-idx1-ubyte.gz": (
        "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6"
    ),
    "mnist/train-images-idx3-ubyte.gz": (
        "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609"
    ),
    "mnist/train-labels-idx1-ubyte.gz": (
        "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c"
    ),
    "usps/usps.h5": ("734f88c541104a956d88be2c95d03b4a463ffd74ccc2ba9c80841fb98e3fcb36"),
    "heart/processed.cleveland.data": (
        "a74b7efa387bc9d108d7d0115d831fe9b414b29ae7124f331b622b4efa0427c8"
    ),
    "heart/processed.hungarian.data.original": (
        "8a0334474d79c9c7ddb4fdad1260fb4197e25d6fa15a444b4baaa2410c885183"
    ),
    "heart/processed.switzerland.data": (
        "834a405ccf5b66ab4056bb77794adc8df0b7125186454c0a1d002d33c6c3b314"
    ),
    "heart/processed.va.data": ("e7c93d8d0d2acdadfa4c5e8de768e2191e7f618b952e29623f1f0d5949ff6b8f"),
    "corn/corn.mat": ("e28fd4be274a54ca57b1f2c67ef5a8bf4981f8314bcc73e4c64836fe658c46b5"),
    "gas/batch1.dat": "2ff13bf02d2156ee01d948a6d46202a6a95855709176d91728339fa510221861",
    "gas/batch2.dat": "d6790e1d6344db1cdcbbfecd039b88e98897ae8ad0a5d80a1ac530101f9b0dd1",
    "gas/batch3.dat": "21b8564babf75b8b27ac3e9e03537ed44bc217a066f23dba4524af6f6bac29de",
    "gas/batch4.dat": "30939c81857e501ce98aab0e606e2a720a42765189bf5e577c1255dd0b844b07",
    "gas/batch5.dat": "3e2e4c791d1c4afa4c2092ad55e3cd7cdcf664f9e03187ddea102ccf547f5db3",
    "gas/batch6.dat": "1d9e32f5e501b0f3e33354b469dd1955ca003614309f3b1e43fb137517ca154b",
    "gas/batch8.dat": "1c6b15628bce7ab0ba8601d1c49864a78d2b283b05c060344704335324131014",
    "gas/batch9.dat": "8deaa13dadb0098d96f0443989baa0a6ba7243a92e5f61f9ad1349a3a0ff087a",
    "pancreas/scClassify_example.rda": (
        "70c52cd4bde15527fffc369ab36fe7724eb15e261bad17982812a15899fcfe94"
    ),
    "svhn/train_32x32.mat": "md5:e26dedcc434d2e4c54c9b2d4a06d8373",
    "svhn/test_32x32.mat": "md5:eb5a983be6a315427106f1b164d9cef3",
}


def read_prepared(name: str, domain: str) -> tuple[Array, Array] | None:
    """Return one domain's X and y, if SDLK_DATA has the set in the field benchmark's form."""
    root = os.environ.get("SDLK_DATA")
    if not (root and (path := Path(root, "fields", f"{name}.npz").expanduser()).exists()):
        return None
    with np.load(path) as arrays:
        return arrays[f"X_{domain}"], arrays[f"y_{domain}"]


def locate(folder: str, name: str, data_home: Folder | None) -> Path:
    import pooch

    checksum = CHECKSUMS[f"{folder}/{name}"]
    url = ADDRESSES[folder] + name
    local_copy = os.environ.get("SDLK_DATA")
    if local_copy and (path := Path(local_copy, folder, name).expanduser()).exists():
        algorithm, _, expected = checksum.rpartition(":")
        if pooch.file_hash(str(path), algorithm or "sha256") != expected:
            raise OSError(f"{path} does not match its checksum. Replace it with {url}.")
        return path
    cache = Path(pooch.os_cache("sdlk") if data_home is None else data_home, folder).expanduser()
    try:
        files = pooch.create(
            cache, ADDRESSES[folder], registry={name: checksum}, retry_if_failed=_RETRIES
        )
        return Path(files.fetch(name))
    except (OSError, ValueError) as error:
        raise OSError(
            f"Could not download {url}: {error}\nGet the file by hand and put it at "
            f"{cache / name}, or at {folder}/{name} in a folder that SDLK_DATA names."
        ) from error
