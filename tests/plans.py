"""A plan for tests that train nothing."""

from search.trials.plan import FamilyPlan, Plan

PLAN = Plan(
    **dict.fromkeys(("workers", "cores", "training_images", "test_images"), 1),
    gpus=0,
    flops=1e10,
    folds=3,
    precision="float32",
    trials=None,
    seconds=None,
    trial_seconds=90,
    finish_seconds=10,
    families={"rccgnet": FamilyPlan(image_size=32, batch_size=8, epochs=3)},
)
