"""`vision.datasets`, on small files. Every path is given, so nothing is downloaded."""

import gzip
import pickle
import tempfile
from pathlib import Path

import numpy as np
from image_files import encoded, idx, tar, written
from scipy.io import savemat

from against_paddle.cases import case, paddle

datasets = paddle.vision.datasets


def mnist(folder, pixels):
    parts = {"i.gz": pixels[:, :28, :28, 0], "l.gz": pixels[:, 0, 0, 0] % 10}
    return [written(folder / name, gzip.compress(idx(x))) for name, x in parts.items()]


def cifar(name, key):
    def files(folder, pixels):
        batch = {b"data": pixels.reshape(len(pixels), -1), key: list(range(len(pixels)))}
        return [written(folder / "c.tar.gz", tar({f"cifar/{name}": pickle.dumps(batch, 2)}))]

    return files


def flowers(folder, pixels):
    images = {f"jpg/image_{k + 1:05}.jpg": encoded(pixels[k], "JPEG") for k in range(4)}
    savemat(folder / "l.mat", {"labels": [[5, 6, 7, 8]]})
    savemat(folder / "s.mat", {"tstid": [[4, 2]], "trnid": [[1]], "valid": [[3]]})
    return [written(folder / "f.tgz", tar(images)), folder / "l.mat", folder / "s.mat"]


def voc(folder, pixels):
    files = {"ImageSets/Segmentation/trainval.txt": b"a\n", "JPEGImages/a.jpg": encoded(pixels[0])}
    files["SegmentationClass/a.png"] = encoded(pixels[1, ..., 0])
    return [written(folder / "v.tar", tar({f"VOCdevkit/VOC2012/{k}": x for k, x in files.items()}))]


def samples(dataset):
    return len(dataset), [[np.asarray(x) for x in dataset[k]] for k in (0, len(dataset) - 1)]


def published(name, files, backend):
    @case(f"{name} {backend}")
    def compute(rng):
        with tempfile.TemporaryDirectory() as folder:
            paths = files(Path(folder), rng.integers(0, 256, (100, 32, 32, 3), np.uint8))
            dataset = getattr(datasets, name)(*map(str, paths), download=False, backend=backend)
            return samples(dataset)


for backend in ("pil", "cv2"):
    published("MNIST", mnist, backend)
    published("FashionMNIST", mnist, backend)
    published("Cifar10", cifar("data_batch_1", b"labels"), backend)
    published("Cifar100", cifar("train", b"fine_labels"), backend)
    published("Flowers", flowers, backend)
    published("VOC2012", voc, backend)


@case("DatasetFolder")
def folders(rng):
    with tempfile.TemporaryDirectory() as folder:
        for name in ("dog/b.PNG", "dog/a.png", "cat/deep/a.png", "cat/z.png", "dog/c.txt"):
            written(Path(folder, name), encoded(rng.integers(0, 256, (3, 4, 3), np.uint8)))
        pets, plain = datasets.DatasetFolder(folder), datasets.ImageFolder(folder)
        return pets.classes, pets.targets, samples(pets), samples(plain)
