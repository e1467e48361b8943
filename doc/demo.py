"""Grid-search an RBM in a Pipeline, fine-tune a DBN and pickle it, on 8 x 8 digits."""

import pickle

from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from skdbn import BernoulliRBM, DBNClassifier

X_train, X_test, y_train, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)


def report(name, model):
    print(f"{model.score(X_test, y_test):.1%}  {name}")


print("Accuracy on held-out digits")
baseline = Pipeline([("scale", StandardScaler()), ("logistic", LogisticRegression(max_iter=1000))])
report("baseline: logistic regression on the pixels", baseline.fit(X_train, y_train))

pipeline = Pipeline([("rbm", BernoulliRBM(random_state=0)), *baseline.steps])
search = GridSearchCV(pipeline, {"rbm__n_components": [64, 256]}, cv=3).fit(X_train, y_train)
report(f"the same on RBM features, with {search.best_params_}", search)

dbn = DBNClassifier((256, 256), random_state=0).fit(X_train, y_train)
report("deep belief net, pretrained and fine-tuned", dbn)
report("the same, pickled and reloaded", pickle.loads(pickle.dumps(dbn)))
