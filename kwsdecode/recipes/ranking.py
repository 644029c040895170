"""Measures of how well scores rank true trials above false ones, beside those that scikit-learn has."""

import numpy as np
from sklearn.metrics import roc_curve


def true_positive_rates(is_true: np.ndarray, scores: np.ndarray, false_positive_rates: np.ndarray) -> np.ndarray:
    false, true, _ = roc_curve(is_true, scores)
    return np.interp(false_positive_rates, false, true)


def equal_error_rate(is_true: np.ndarray, scores: np.ndarray) -> float:
    false, true, _ = roc_curve(is_true, scores)
    return float(np.interp(0, false - (1 - true), false))


def balanced_f1(positives: list[np.ndarray], negatives: list[np.ndarray], folds: np.ndarray) -> float:
    """The mean over keywords of F1, with as much weight on a keyword's negatives as on its positives.

    The keywords of each fold share one threshold, which is the best for those of the other folds.
    """
    thresholds = np.quantile(np.concatenate(positives), np.linspace(0, 0.8, 200), method="lower")
    true, false = (
        np.array([1 - np.searchsorted(np.sort(scores), thresholds) / len(scores) for scores in side])
        for side in (positives, negatives)
    )
    f1 = 2 * true / (true + false + 1)
    best = {fold: f1[folds != fold].mean(axis=0).argmax() for fold in set(folds.tolist())}
    return float(np.mean([f1[n, best[fold]] for n, fold in enumerate(folds.tolist())]))
