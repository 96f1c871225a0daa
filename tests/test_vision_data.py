"""Datasets, image files and downloads. Every address is that of a server which a test starts."""

import gzip
import hashlib
import pickle
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from image_files import encoded, idx, tar, written
from scipy.io import savemat

import oarlock as paddle
from oarlock.utils import download
from oarlock.vision import datasets, models, ops
from oarlock.vision.datasets import _published
from oarlock.vision.models._addresses import WEIGHTS

PIXELS = np.random.default_rng(0).integers(0, 256, (4, 32, 32, 3), np.uint8)
GREYS = PIXELS[:, :28, :28, 0]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        if (body := self.server.files.get(self.path)) is None:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return self.wfile.write(body[: self.server.cut])

    def log_message(self, *args):
        pass


class Server(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files, self.asked, self.cut = {}, [], None

    def offer(self, name, body):
        self.files[f"/{name}"] = body
        return f"http://127.0.0.1:{self.server_port}/{name}", hashlib.md5(body).hexdigest()


@pytest.fixture(autouse=True)
def stays_at_home(tmp_path, monkeypatch):
    real = download._download

    def local_only(url, *args):
        assert url.startswith("http://127.0.0.1:")
        real(url, *args)

    monkeypatch.setattr(download, "_download", local_only)
    monkeypatch.setattr(download, "WEIGHTS_HOME", str(tmp_path / "weights"))
    monkeypatch.setattr(_published, "DATA_HOME", str(tmp_path / "dataset"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield
    paddle.vision.set_image_backend("pil")


@pytest.fixture
def server():
    with Server() as running:
        thread = threading.Thread(target=running.serve_forever, args=[0.01])
        thread.start()
        yield running
        running.shutdown()
        thread.join()


LABELS = idx(np.array([7, 2, 1, 0], np.uint8))


@pytest.mark.parametrize("kind", [datasets.MNIST, datasets.FashionMNIST])
def test_mnist_is_downloaded_once(kind, server, tmp_path, monkeypatch, capsys):
    for part, body in {"IMAGE": idx(GREYS), "LABEL": LABELS}.items():
        url, md5sum = server.offer(f"{part}.gz", gzip.compress(body))
        monkeypatch.setattr(kind, f"TEST_{part}_URL", url)
        monkeypatch.setattr(kind, f"TEST_{part}_MD5", md5sum)
    with pytest.raises(AssertionError, match="IMAGE.gz does not exist"):
        kind(mode="test", download=False)
    image, label = kind(mode="test")[1]
    assert "100%" in capsys.readouterr().err
    assert (image.mode, label.dtype, label.tolist()) == ("L", np.int64, [2])
    np.testing.assert_array_equal(image, GREYS[1])
    assert kind(mode="test", download=False, backend="cv2")[1][0].dtype == np.float32
    assert len(kind(mode="test")) == 4 and len(server.asked) == 2
    (tmp_path / "dataset" / kind.NAME / "LABEL.gz").write_bytes(b"damaged")
    assert kind(mode="test")[0][1] == 7 and server.asked[2:] == ["/LABEL.gz"]


@pytest.mark.parametrize("fault", ["404", "does not match", "IncompleteRead"])
def test_a_failed_download_leaves_nothing(fault, server, tmp_path):
    url, md5sum = server.offer("a.bin", b"0123456789")
    if fault == "404":
        server.files.clear()
    server.cut = 4 if fault == "IncompleteRead" else None
    with pytest.raises(RuntimeError, match=rf"(?s)test_vision_data\.py.*cannot download.*{fault}"):
        download.get_weights_path_from_url(url, "0" * 32 if "match" in fault else md5sum)
    assert not list((tmp_path / "weights").iterdir())


def test_an_archive_is_unpacked_beside_itself(server, tmp_path):
    url, md5sum = server.offer("a.tgz", tar({"top/x.txt": b"x"}))
    assert download.get_path_from_url(url, tmp_path, md5sum) == str(tmp_path / "top")
    assert (tmp_path / "top/x.txt").read_text() == "x"
    with pytest.raises(ValueError, match="not the http or https address"):
        download.get_weights_path_from_url("a.tgz")


def test_pretrained_weights_fill_what_fits(server, tmp_path, monkeypatch):
    state = models.squeezenet1_1(num_classes=3).state_dict()
    paddle.save(state, path := str(tmp_path / "saved"))
    with open(path, "rb") as file:
        monkeypatch.setitem(WEIGHTS, "squeezenet1_1", server.offer("s.pdparams", file.read()))
    for key, value in models.squeezenet1_1(True, num_classes=3).state_dict().items():
        np.testing.assert_array_equal(value.numpy(), state[key].numpy())
    with pytest.warns(UserWarning, match=r"\['_conv9.weight', '_conv9.bias'\] keep their initial"):
        other = models.squeezenet1_1(pretrained=True, num_classes=2)
    np.testing.assert_array_equal(other._conv.weight.numpy(), state["_conv.weight"].numpy())
    assert len(server.asked) == 1
    with pytest.raises(AssertionError, match="mobilenetv2_0.5: Paddle publishes no weights"):
        models.mobilenet_v2(True, 0.5)


def test_mnist_files_may_be_inflated_but_not_damaged(tmp_path):
    images, labels = written(tmp_path / "i", idx(GREYS)), written(tmp_path / "l", LABELS)
    digits = datasets.MNIST(images, labels, transform=paddle.vision.transforms.ToTensor())
    batch, _ = next(iter(paddle.io.DataLoader(digits, batch_size=3)))
    np.testing.assert_allclose(batch.numpy(), GREYS[:3, None] / 255, 1e-6)
    with pytest.raises(ValueError, match="unlike an IDX file of images"):
        datasets.MNIST(labels, images)
    with pytest.raises(ValueError, match="cut is damaged"):
        datasets.MNIST(written(tmp_path / "cut", gzip.compress(idx(GREYS))[:-20]), labels)
    with pytest.raises(AssertionError, match="the mode must be"):
        datasets.MNIST(images, labels, "valid")


@pytest.mark.parametrize(
    ("kind", "name", "key"),
    [(datasets.Cifar10, "test_batch", b"labels"), (datasets.Cifar100, "test", b"fine_labels")],
)
def test_cifar(kind, name, key, tmp_path):
    batch = {b"data": PIXELS.transpose(0, 3, 1, 2).reshape(4, -1), key: [3, 1, 4, 1]}
    path = written(tmp_path / "c.tar.gz", tar({f"cifar/{name}": pickle.dumps(batch, 2)}))
    image, label = kind(path, "test")[2]
    np.testing.assert_array_equal(image, PIXELS[2])
    assert (label.dtype, label.shape, label) == (np.int64, (), 4)
    with pytest.raises(ValueError, match="it has no file called"):
        kind(path, "train")
    with pytest.raises(ValueError, match="builtins.range, which is refused"):
        kind(written(path, tar({name: pickle.dumps(range(3))})), "test")


def test_flowers(tmp_path):
    files = {f"jpg/image_{k + 1:05}.jpg": encoded(x) for k, x in enumerate(PIXELS)}
    savemat(labels := tmp_path / "l.mat", {"labels": [[5, 6, 7, 8]]})
    savemat(parts := tmp_path / "s.mat", {"tstid": [[4, 2]], "trnid": [[1]], "valid": [[3]]})
    flowers = datasets.Flowers(written(tmp_path / "f.tgz", tar(files)), labels, parts)
    image, label = pickle.loads(pickle.dumps(flowers))[0]
    np.testing.assert_array_equal(image, PIXELS[3])
    assert (len(flowers), label.tolist()) == (2, [8])


def test_voc2012(tmp_path):
    files = {"ImageSets/Segmentation/val.txt": b"a\r\n", "JPEGImages/a.jpg": encoded(PIXELS[0])}
    files["SegmentationClass/a.png"] = encoded(GREYS[0])
    path = written(tmp_path / "v.tar", tar({f"VOCdevkit/VOC2012/{k}": x for k, x in files.items()}))
    ((image, mask),) = datasets.VOC2012(path, "valid", backend="cv2")
    np.testing.assert_array_equal(image, PIXELS[0])
    np.testing.assert_array_equal(mask, GREYS[0])


def test_folders(tmp_path):
    for name, pixels in zip(["dog/b.PNG", "cat/deep/a.png"], [PIXELS[0], GREYS[0]], strict=True):
        written(tmp_path / name, encoded(pixels))
    for name in ("dog/._b.PNG", "dog/notes.txt"):
        written(tmp_path / name, b"text")
    pets = datasets.DatasetFolder(tmp_path)
    assert (pets.classes, pets.targets, pets[0][0].mode) == (["cat", "dog"], [0, 1], "RGB")
    paddle.vision.set_image_backend("cv2")
    assert paddle.vision.get_image_backend() == "cv2"
    np.testing.assert_array_equal(datasets.ImageFolder(tmp_path)[1], [PIXELS[0]])
    np.testing.assert_array_equal(
        paddle.vision.image_load(pets.samples[1][0]), PIXELS[0, ..., ::-1]
    )
    with pytest.raises(OSError, match="notes.txt is damaged, or is not an image"):
        datasets.ImageFolder(tmp_path, is_valid_file=lambda path: "notes" in path)[0]
    with pytest.raises(RuntimeError, match="found no file that ends in"):
        datasets.DatasetFolder(tmp_path, extensions=[".bmp"])


def test_a_jpeg_as_a_tensor(tmp_path):
    path = written(tmp_path / "a.jpg", body := encoded(PIXELS[0, :20], "JPEG"))
    data = ops.read_file(path)
    assert data.numpy().tobytes() == body
    expected = np.asarray(paddle.vision.image_load(path)).transpose(2, 0, 1)
    np.testing.assert_array_equal(ops.decode_jpeg(data).numpy(), expected)
    assert ops.decode_jpeg(data, "gray").shape == [1, 20, 32]
    with pytest.raises(OSError, match="the data is damaged"):
        ops.decode_jpeg(data[:100])
