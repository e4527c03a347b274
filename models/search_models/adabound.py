"""AdaBound (Luo et al., ICLR 2019): Adam whose step sizes are squeezed towards one SGD rate."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops


@keras.saving.register_keras_serializable(package="search_models")
class AdaBound(keras.optimizers.Optimizer):
    """At step t, Adam's rate for each weight is clipped to between 1 - 1 / (gamma t + 1) and
    1 + 1 / (gamma t) times `final_rate`.

    `final_rate` holds while the learning rate is `base_rate`, by default the rate given here, and follows it
    in proportion. Without that, the bounds would undo a schedule.
    """

    def __init__(
        self,
        learning_rate: float = 1e-3,
        final_rate: float = 0.1,
        gamma: float = 1e-3,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        base_rate: float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.base_rate = learning_rate if base_rate is None else base_rate
        if callable(self.base_rate) or self.base_rate <= 0:
            raise ValueError(
                f"AdaBound needs its peak rate, a positive number, as learning_rate or base_rate; "
                f"got {self.base_rate}."
            )
        self.final_rate = final_rate
        self.gamma = gamma
        self.beta_1 = beta_1
        self.beta_2 = beta_2
        self.epsilon = epsilon

    def build(self, variables: Sequence[keras.Variable]) -> None:
        if self.built:
            return
        super().build(variables)
        self._means, self._squares = self.add_optimizer_variables(variables, ["mean", "square"])

    def update_step(self, gradient: Any, variable: keras.Variable, learning_rate: Any) -> None:
        gradient, rate, step = (
            ops.cast(value, variable.dtype) for value in (gradient, learning_rate, self.iterations + 1)
        )
        index = self._get_variable_index(variable)
        mean, square = self._means[index], self._squares[index]
        self.assign_add(mean, ops.subtract(gradient, mean) * (1 - self.beta_1))
        self.assign_add(square, ops.subtract(ops.square(gradient), square) * (1 - self.beta_2))
        unbiased_rate = rate * ops.sqrt(1 - ops.power(self.beta_2, step)) / (1 - ops.power(self.beta_1, step))
        final_rate = rate * (self.final_rate / self.base_rate)
        rates = ops.clip(
            unbiased_rate / (ops.sqrt(square) + self.epsilon),
            final_rate * (1 - 1 / (self.gamma * step + 1)),
            final_rate * (1 + 1 / (self.gamma * step)),
        )
        self.assign_sub(variable, ops.multiply(rates, mean))

    def get_config(self) -> dict[str, Any]:
        own = ("final_rate", "gamma", "beta_1", "beta_2", "epsilon", "base_rate")
        return super().get_config() | {name: getattr(self, name) for name in own}
