"""The stable name of each class that pickles hold. To move a class, change its entry here."""

from pkgutil import resolve_name

# Plain data, which is stored as a tag and its fields.
DATA = {
    "linear kernel": "sdlk._kernel.fixed.LinearKernel",
    "RBF kernel": "sdlk._kernel.fixed.RBFKernel",
    "function kernel": "sdlk._kernel.fixed.FunctionKernel",
    "quadratic kernel": "sdlk._kernel.quadratic.QuadraticKernel",
    "kernel rows": "sdlk._kernel.protocol.KernelRows",
    "row expansion": "sdlk._kernel.protocol.RowExpansion",
    "linear expansion": "sdlk._kernel.fixed.LinearExpansion",
    "quadratic expansion": "sdlk._kernel.quadratic.QuadraticExpansion",
    "feature map": "sdlk._kernel.protocol.FeatureMap",
    "feature space": "sdlk._kernel.features.FeatureSpace",
    "labeller": "sdlk._kernel.pseudo_labels.PseudoLabels",
    "softmax model": "sdlk._shift.linear.SoftmaxModel",
    "shared copy": "sdlk._data.copies.SharedCopy",
    "scaling": "sdlk._shift.scaling.Scaling",
    "linear map": "sdlk._committee.steps.LinearMap",
    "class pooling": "sdlk._committee.class_committee.ClassPooling",
    "committee for classes": "sdlk._committee.class_committee.ClassCommittee",
    "posterior": "sdlk._committee.gp_posterior.Posterior",
    "correction": "sdlk._committee.correction.Correction",
    "number pooling": "sdlk._committee.regression_committee.NumberPooling",
    "committee for numbers": "sdlk._committee.regression_committee.NumberCommittee",
    "means": "sdlk._committee.gp_posterior.Means",
    "with errors": "sdlk._committee.baseline.model.WithErrors",
    "mixture": "sdlk._committee.steps.Mixture",
    "remap": "sdlk._committee.steps.Remap",
    "reweigh": "sdlk._committee.steps.Reweigh",
    "trees": "sdlk._committee.baseline.trees.Trees",
    "user's model": "sdlk._committee.baseline.users_model.UsersModel",
    "encoding": "sdlk._stored.format_3_encoding.FillingEncoding",
    "table encoding": "sdlk._data.encoding.Encoding",
    "number reader": "sdlk._data.readers.Numbers",
    "date reader": "sdlk._data.readers.Dates",
    "category reader": "sdlk._data.readers.Categories",
    "relearned": "sdlk._committee.relearning.Relearned",
    "fill": "sdlk._data.gaps.Fill",
    "tame": "sdlk._data.gaps.Tame",
    "blank": "sdlk._committee.steps.Blank",
    "origin": "sdlk._committee.origin.Origin",
    "random features": "sdlk._committee.origin.RandomFeatures",
    "assessment": "sdlk._predictors.reports.assessment.Assessment",
    "miscalibration": "sdlk._predictors.reports.truths.Miscalibration",
    "kept source": "sdlk._committee.kept_source.KeptSource",
    "training set": "sdlk._committee.baseline.training.TrainingSet",
    "fold": "sdlk._committee.baseline.model.Fold",
    "table": "sdlk._data.tables.Table",
    "labels": "sdlk._data.labels.Labels",
    "neighbours": "sdlk._committee.baseline.neighbours.Neighbours",
    "batch correction": "sdlk._transformers.batch_correction.BatchCorrection",
    "class offsets": "sdlk._shift.class_offsets.ClassOffsets",
    "fitted target": "sdlk._predictors.base.FittedTarget",
    "unencoded rows": "sdlk._stored.format_2.UnencodedRows",
    "source as target": "sdlk._stored.format_2.SourceAsTarget",
    "novelty": "sdlk._stored.format_3_novelty.OutlierFactor",
    "novelty by cover": "sdlk._predictors.reports.novelty.Novelty",
    "cover": "sdlk._predictors.reports.novelty.Cover",
    "class view": "sdlk._predictors.reports.class_view.ClassView",
    "drift": "sdlk._predictors.reports.class_view.Drift",
}
# The tags of classes that are gone. Their fields wait in a namespace until a migration reads them.
RETIRED = ("view", "committee", "regression", "class committee", "number committee", "source watch")
# By tag and format, the class that stands in for one which then did less.
REPLACED = {("Report", 2): "ReportWithNoInterval"}
# Subclasses of `Stored`, tagged by their names, and their modules.
HOMES = {
    **dict.fromkeys(["TCA", "SSTCA", "IGLDA", "SDLKTCA", "SDLKSSTCA", "SDLKIGLDA"], "sdlk"),
    **dict.fromkeys(["PDQKKernel", "GPTKL", "SDLKClassifier", "DomainScaler", "Pooled"], "sdlk"),
    **dict.fromkeys(["SDLKRegressor", "BatchCorrector"], "sdlk"),
    "AdaptationPipeline": "sdlk._compose.pipeline",
    "Agreement": "sdlk._compose.agreement",
    "ReverseValidation": "sdlk._compose.reverse_validation",
    "Report": "sdlk._predictors.reports.classification",
    "RegressionReport": "sdlk._predictors.reports.regression",
    "Reports": "sdlk._predictors.reports.shift",
    "ReportWithNoInterval": "sdlk._stored.format_2",
    "Network": "sdlk.deep._networks",
    "Standardise": "sdlk.deep._networks",
}


def find_class(tag: str) -> type:
    return resolve_name(DATA.get(tag) or f"{HOMES[tag]}.{tag}")
