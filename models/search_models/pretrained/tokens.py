"""The patch embedding of a vision transformer, for any whole number of patches."""

import keras
import numpy as np
from keras import KerasTensor
from keras.ops import convert_to_numpy


def patch_size_of(layer: keras.Layer) -> int | None:
    """None unless `layer` is an embedding that `embed_patches` can resize."""
    kind = type(layer).__name__
    if kind == "DINOV2Embedding":
        return layer.patch_size
    if kind == "ViTPatchingAndEmbedding" and layer.use_class_token:
        square = len(set(layer.patch_size)) == len(set(layer.image_size)) == 1
        return layer.patch_size[0] if square else None
    return None


def embed_patches(layer: keras.Layer, x: KerasTensor) -> KerasTensor:
    """`layer(x)` for this size of `x`, with the positions resampled as the Transformers library does.

    DINOv2's layer serves for ViT too: it computes the same, and ViT's cannot be loaded from its own config.
    The positions stay fixed at every freeze ratio, because the layer can lose trained ones on saving.
    """
    from keras_hub.src.models.dinov2.dinov2_layers import DINOV2Embedding

    if isinstance(layer, DINOV2Embedding):
        projection, class_token = layer.patch_embeddings.projection, layer.cls_token
        positions, antialias = layer.position_embeddings[0], layer.antialias_in_interpolation
    else:
        projection, class_token = layer.patch_embedding, layer.class_token
        positions, antialias = layer.position_embedding.embeddings, False
    patch_size = projection.kernel_size[0]
    embedding = DINOV2Embedding(
        layer.hidden_dim,
        patch_size,
        image_shape=x.shape[1:3],
        position_embedding_shape=x.shape[1:3],
        num_register_tokens=getattr(layer, "num_register_tokens", 0),
        use_mask_token=False,
        trainable=False,
        name="embedding",
    )
    tokens = embedding(x)
    positions = _resampled(convert_to_numpy(positions), x.shape[1] // patch_size, antialias)[None]
    embedding.position_embeddings.assign(positions)
    embedding.interpolated_position_embeddings.assign(positions)
    embedding.cls_token.assign(class_token)
    if embedding.num_register_tokens:
        embedding.register_tokens.assign(layer.register_tokens)
    embedding.patch_embeddings.projection.kernel.assign(projection.kernel)
    if projection.use_bias:
        embedding.patch_embeddings.projection.bias.assign(projection.bias)
    return tokens


def _resampled(positions: np.ndarray, side: int, antialias: bool) -> np.ndarray:
    """(1 + n * n, c) to (1 + side * side, c); the first position is the class token's."""
    old_side = round((len(positions) - 1) ** 0.5)
    grid = positions[1:].reshape(old_side, old_side, -1)
    if antialias:
        grid = convert_to_numpy(keras.ops.image.resize(grid, (side, side), "bicubic", antialias=True))
    else:
        resample = _torch_bicubic(old_side, side)
        grid = np.einsum("ay,bx,yxc->abc", resample, resample, grid, optimize=True)
    return np.concatenate([positions[:1], grid.reshape(side * side, -1)])


def _torch_bicubic(old: int, new: int) -> np.ndarray:
    """(new, old) weights of cubic convolution with PyTorch's a = -0.75; Keras resizes with a = -0.5."""
    a = -0.75
    centres = (np.arange(new)[:, None] + 0.5) * old / new - 0.5
    taps = np.floor(centres).astype(int) + np.arange(-1, 3)
    d = np.abs(centres - taps)
    weights = np.where(d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1, a * (((d - 5) * d + 8) * d - 4))
    matrix = np.zeros((new, old))
    np.add.at(matrix, (np.arange(new)[:, None], taps.clip(0, old - 1)), weights)
    return matrix
