"""
Convolutional filters
=====================

Filters that all places of an image share, learned from patches of a photograph that ships with
scikit-learn (by danielbuechele, CC BY 2.0).
"""

from sklearn.datasets import load_sample_image
from sklearn.feature_extraction.image import extract_patches_2d

from skdbn import ConvolutionalRBM
from skdbn.plot import FiltersDisplay

photograph = load_sample_image("china.jpg").mean(axis=2)
patches = extract_patches_2d(photograph, (20, 20), max_patches=4000, random_state=0)
X = patches.reshape(len(patches), -1)
X -= X.mean(axis=1, keepdims=True)  # so that the filters need not learn brightness

rbm = ConvolutionalRBM(16, filter_size=7, n_iter=8, random_state=0).fit(X)
print(f"{rbm.visible_units_} pixels give {rbm.output_shape_} pooled blocks")
_ = FiltersDisplay.from_estimator(rbm)
