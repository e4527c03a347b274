"""Finding copies of one picture, whether flipped, turned by right angles, resized or recompressed."""

import cv2
import numpy as np
import scipy  # Its subpackages are slow to import, and load when they are first used.

from search.hardware import cores

THUMBNAIL = 32
NEIGHBOURS = 8
RADIUS = 0.08
LEAST_CORRELATION = 0.95
CHUNK = 4096


def thumbnail(pixels: np.ndarray) -> np.ndarray:
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    return cv2.resize(grey, (THUMBNAIL, THUMBNAIL), interpolation=cv2.INTER_AREA)


def cluster(thumbnails: np.ndarray, digests: np.ndarray) -> np.ndarray:
    """A number for each image, equal among copies.

    Coarse outlines propose pairs, so that the time grows with the images and not with their square. Fine
    detail confirms them, since scans of two patients can share an outline.
    """
    _, distinct, exact = np.unique(digests, return_index=True, return_inverse=True)
    outlines = np.concatenate([_outline(thumbnails[rows]) for rows in _chunks(distinct)])
    textured = np.flatnonzero(outlines.any(axis=1))
    tree = scipy.spatial.KDTree(outlines[textured])
    _, near = tree.query(outlines[textured], NEIGHBOURS, distance_upper_bound=RADIUS, workers=cores())
    first, rank = np.nonzero((near < len(textured)) & (near != np.arange(len(textured))[:, None]))
    pairs = textured[np.stack([first, near[first, rank]], axis=1)]
    same = [_same(*thumbnails[distinct[chunk.T]]) for chunk in _chunks(pairs)]
    return components(len(distinct), pairs[np.concatenate(same)])[exact]


def components(count: int, links: np.ndarray) -> np.ndarray:
    """A number for each of `count` items, equal among those that the (n, 2) links connect."""
    if (links[:, 0] == links[:, 1]).all():
        return np.arange(count, dtype=np.int32)
    graph = scipy.sparse.coo_array((np.ones(len(links), bool), tuple(links.T)), shape=(count, count))
    return scipy.sparse.csgraph.connected_components(graph, directed=False)[1]


def _chunks(items: np.ndarray) -> list[np.ndarray]:
    return np.array_split(items, len(items) // CHUNK + 1)


def _outline(thumbnails: np.ndarray) -> np.ndarray:
    """Low frequencies, in a form that flips (which change signs) and turns (which transpose) leave alone."""
    low = np.abs(scipy.fft.dctn(thumbnails.astype(np.float32), axes=(1, 2), norm="ortho")[:, :5, :5])
    low[:, 0, 0] = 0
    low[low < 1e-2] = 0
    turned = low.transpose(0, 2, 1)
    return _unit(np.triu(np.maximum(low, turned)) + np.tril(np.minimum(low, turned), -1)).reshape(-1, 25)


def _same(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    one, other = _detail(first), _detail(second)
    poses = (np.rot90(side, turns, axes=(1, 2)) for side in (other, other[:, ::-1]) for turns in range(4))
    return np.max([np.einsum("nij,nij->n", one, pose) for pose in poses], axis=0) > LEAST_CORRELATION


def _detail(thumbnails: np.ndarray) -> np.ndarray:
    """What a blur removes, with strong edges flattened so that a shared skull or border cannot dominate."""
    grey = thumbnails.astype(np.float32)
    return _unit(np.tanh((grey - scipy.ndimage.uniform_filter(grey, (1, 3, 3))) / 8))


def _unit(images: np.ndarray) -> np.ndarray:
    return images / np.maximum(np.linalg.norm(images, axis=(1, 2), keepdims=True), 1e-6)
