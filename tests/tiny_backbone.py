"""Tiny KerasHub presets with seeded random weights, to stand in for downloads."""

from pathlib import Path

SCALE = [0.017, 0.018, 0.019]
OFFSET = [-2.1, -2.0, -1.8]


def save_tiny_backbone(folder: Path, seed: int = 0) -> Path:
    """A ResNet of five blocks, 64 channels wide, that takes any image size. Returns `folder`."""
    import keras
    import keras_hub

    keras.utils.set_random_seed(seed)
    backbone = keras_hub.models.ResNetBackbone(
        input_conv_filters=[64],
        input_conv_kernel_sizes=[3],
        stackwise_num_filters=[64, 64, 64],
        stackwise_num_blocks=[1, 2, 2],
        stackwise_num_strides=[1, 2, 2],
        block_type="basic_block",
    )
    return _save(backbone, folder)


def save_tiny_dinov2(folder: Path, seed: int = 0) -> Path:
    """A DINOv2 of five blocks with 7 px patches. Returns `folder`."""
    import keras
    import keras_hub

    keras.utils.set_random_seed(seed)
    backbone = keras_hub.models.DINOV2Backbone(
        patch_size=7,
        num_layers=5,
        hidden_dim=16,
        num_heads=2,
        intermediate_dim=32,
        layer_scale_init_value=0.01,  # Random attention would smear every patch over all tokens.
        image_shape=(56, 56, 3),
        position_embedding_shape=(56, 56),
    )
    return _save(backbone, folder)


def _save(backbone, folder: Path) -> Path:
    import keras_hub

    backbone.save_to_preset(str(folder))
    keras_hub.layers.ImageConverter(scale=SCALE, offset=OFFSET).save_to_preset(str(folder))
    return folder
