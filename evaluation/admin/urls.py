"""The addresses of this app's pages in the admin, by namespace. Stored runs quote their names."""

from django.contrib import admin
from django.urls import include, path

from evaluation.admin import benchmarks, contexts, judges, runs

benchmark_list = admin.site.admin_view(benchmarks.benchmark_list)

RUNS = [
    path("studies/<slug:slug>/prompts/<slug:purpose>/", runs.prompt, name="prompt"),
    path("runs/<int:pk>/", runs.run, name="run"),
    path("runs/<int:pk>/replies.jsonl", runs.download_replies, name="replies"),
]
CONTEXTS = [
    path("", contexts.overview, name="study"),
    path("draft/", contexts.draft, name="draft"),
    path("approve/", contexts.approve, name="approve"),
    path("conditions/", contexts.conditions, name="conditions"),
    path("<int:pk>/", contexts.revise, name="revise"),
]
FIGURE = "figures/<slug:name>.<slug:extension>"
SCORED = [
    ("", judges.leaderboard, "leaderboard"),
    (FIGURE, judges.figure, "figure"),
    ("tables/<slug:table>.<slug:extension>", judges.export, "export"),
    ("<int:pk>/", judges.judge, "judge"),
    (f"<int:pk>/{FIGURE}", judges.figure, "judge_figure"),
]
OF_A_QUESTION = [("run/", judges.run, "run"), ("import/", judges.upload, "import"), *SCORED]
JUDGES = [
    *(path(route, view, name=name) for route, view, name in OF_A_QUESTION),
    *(
        path(f"question/<int:number>/{route}", view, name=f"question_{name}")
        for route, view, name in OF_A_QUESTION
    ),
    *(
        path(f"paper/{route}", view, {"paper": True}, name=f"paper_{name}")
        for route, view, name in SCORED
    ),
]
BENCHMARK = [
    path("queries/", benchmarks.queries, name="queries"),
    path("responses/", benchmarks.responses, name="responses"),
    path("judges/", benchmarks.judges, name="judges"),
    path("crowd/", benchmarks.crowd, name="crowd"),
    path("results/", benchmarks.results, name="results"),
    path("share/", benchmarks.share, name="share"),
    path("log/", benchmarks.log, name="log"),
    path("do/<slug:verb>/", benchmarks.act, name="act"),
    path("delete/", benchmarks.delete, name="delete"),
    path("export/<slug:table>.<slug:extension>", benchmarks.download, name="download"),
    path("<slug:tab>/job/", benchmarks.job_state, name="job"),
    path("<slug:tab>/files/<slug:name>.<slug:extension>", benchmarks.card_file, name="card"),
]
REFUSAL = [
    path("refusal/", benchmark_list, {"kind": "refusal"}, name="list"),
    path("studies/<slug:slug>/benchmark/novelty/", benchmarks.novelty, name="novelty"),
    path(
        "studies/<slug:slug>/benchmark/classifiers/<int:pk>.json",
        benchmarks.classifier,
        name="classifier",
    ),
]
FACTS = [path("safety-facts/", benchmark_list, {"kind": "facts"}, name="list")]

urlpatterns = [
    path("", include((RUNS, "endpoints"))),
    path("studies/<slug:slug>/contexts/", include((CONTEXTS, "contexts"))),
    path("studies/<slug:slug>/judges/", include((JUDGES, "judges"))),
    path("studies/<slug:slug>/benchmark/", include((BENCHMARK, "responses"))),
    path("", include((REFUSAL, "refusal"))),
    path("", include((FACTS, "facts"))),
]
