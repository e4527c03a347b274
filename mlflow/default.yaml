# The gate that `search promote` applies unless --policy names another.
# Whatever the policy, the model must load and predict in a clean process and have the champion's classes.

# The lower bound of the test AUC must be above this.
chance: 0.5

# On patients that neither model trained on, the lower bound of (candidate - champion) must be above -margin.
metric: roc_auc
margin: 0.02
least_patients: 20
