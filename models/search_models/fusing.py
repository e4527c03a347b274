"""Layers that steer TensorFlow past its slow kernels. They change a network's speed, never its weights."""

from typing import Any

import keras
from keras import layers

from search_models import kernels

if kernels.ON_TENSORFLOW:
    import tensorflow as tf

REGISTER_BYTES = 32
WIDEST_FAST_DEPTHWISE = 3


def fuse(network: keras.Model) -> None:
    """Switch a network's layers to the faster kernels, in place. Until `unfuse`, save only its weights."""
    for layer in network._flatten_layers() if kernels.ON_TENSORFLOW else ():
        for fast in FAST_LAYERS:
            if type(layer) is fast.__base__ and fast.suits(layer):
                layer.__class__ = fast


def unfuse(network: keras.Model) -> None:
    for layer in network._flatten_layers():
        if isinstance(layer, FAST_LAYERS):
            layer.__class__ = type(layer).__bases__[0]


class FusedBatchNormalization(layers.BatchNormalization):
    """One kernel in place of the dozen elementwise operations of Keras's layer."""

    @staticmethod
    def suits(layer: layers.BatchNormalization) -> bool:
        on_channels = layer.input_spec.ndim == 4 and layer.axis in (-1, 3)
        return on_channels and layer.scale and layer.center and not layer.renorm

    def call(self, inputs: Any, training: bool | None = None, mask: Any = None) -> Any:
        learning, channels = bool(training and self.trainable), inputs.shape[-1]
        # oneDNN is ten times slower unless the channels fill whole registers.
        spare = 0 if kernels.gpu_count() else -channels % (REGISTER_BYTES // inputs.dtype.size)

        def filled(x: Any) -> Any:
            return tf.pad(x, [(0, 0)] * (len(x.shape) - 1) + [(0, spare)]) if spare else x

        results = tf.raw_ops.FusedBatchNormV3(
            x=filled(inputs),
            scale=filled(self.gamma),
            offset=filled(self.beta),
            mean=filled(self.moving_mean),
            variance=filled(self.moving_variance),
            epsilon=self.epsilon,
            exponential_avg_factor=1 - self.momentum,
            is_training=learning,
        )
        outputs, mean, variance = (tf.split(x, [channels, spare], -1)[0] if spare else x for x in results[:3])
        if learning:
            self.moving_mean.assign(mean)
            self.moving_variance.assign(variance)
        return outputs


class PaddedConv2D(layers.Conv2D):
    """Pads maps smaller than the kernel beforehand; otherwise oneDNN's gradient is 30 times slower."""

    @staticmethod
    def suits(layer: layers.Conv2D) -> bool:
        return layer.padding == "same" and _is_ordinary(layer)

    def convolution_op(self, inputs: Any, kernel: Any) -> Any:
        sides = zip(inputs.shape[1:3], self.kernel_size, strict=True)
        if not any(side and side < reach for side, reach in sides):
            return super().convolution_op(inputs, kernel)
        return keras.ops.conv(_padded(inputs, self), kernel, self.strides, "valid")


class TrainedDepthwiseConv2D(layers.DepthwiseConv2D):
    """oneDNN's gradients are 10 to 30 times slower for a wide kernel, and in bfloat16 for a stride."""

    @staticmethod
    def suits(layer: layers.DepthwiseConv2D) -> bool:
        slow = max(layer.strides) > 1 or max(layer.kernel_size) > WIDEST_FAST_DEPTHWISE
        plain = layer.depth_multiplier == 1 and _is_ordinary(layer)
        return slow and plain and layer.trainable and not kernels.gpu_count()

    def call(self, inputs: Any) -> Any:
        maps = _padded(inputs, self) if self.padding == "same" else inputs
        if max(self.strides) > 1:
            exact = (tf.cast(one, "float32") for one in (maps, self.kernel))
            outputs = tf.cast(keras.ops.depthwise_conv(*exact, self.strides), inputs.dtype)
        else:
            outputs = _wide_depthwise(maps, tf.convert_to_tensor(self.kernel))
        return self.activation(outputs + self.bias if self.use_bias else outputs)


FAST_LAYERS = (FusedBatchNormalization, PaddedConv2D, TrainedDepthwiseConv2D)


def _is_ordinary(convolution: Any) -> bool:
    return (convolution.data_format, convolution.dilation_rate) == ("channels_last", (1, 1))


def _padded(maps: Any, convolution: Any) -> Any:
    """As "same" would pad them."""
    sides = zip(maps.shape[1:3], convolution.kernel_size, convolution.strides, strict=True)
    totals = [max(0, reach - (side % stride or stride)) for side, reach, stride in sides]
    return tf.pad(maps, [(0, 0), *((total // 2, total - total // 2) for total in totals), (0, 0)])


def _wide_depthwise(maps: Any, kernel: Any) -> Any:
    """The kernel's gradient is itself a depthwise convolution, of the batch stacked as one tall map."""
    (_, _, columns, channels), overhang = maps.shape, kernel.shape[0] - 1

    @tf.custom_gradient
    def convolved(maps: Any, kernel: Any) -> Any:
        def gradients(upstream: Any) -> Any:
            spaced = tf.pad(upstream, [(0, 0), (0, overhang), (0, 0), (0, 0)])
            tall = tf.reshape(spaced, (-1, upstream.shape[2], channels, 1))[: -overhang or None]
            of_kernel = keras.ops.depthwise_conv(tf.reshape(maps, (1, -1, columns, channels)), tall)
            of_maps = tf.nn.depthwise_conv2d_backprop_input(
                tf.shape(maps), kernel, upstream, [1] * 4, "VALID"
            )
            return of_maps, tf.reshape(of_kernel, kernel.shape)

        return keras.ops.depthwise_conv(maps, kernel), gradients

    return convolved(maps, kernel)
