from django.http import Http404, HttpRequest, StreamingHttpResponse

from analysis.exports.service import Export, start_export
from analysis.exports.tables import TABLES
from annotation.admin.access import researcher, study_view
from annotation.downloads import saved_as
from annotation.models import Study


@study_view
def download(
    request: HttpRequest, study: Study, table: str, extension: str
) -> StreamingHttpResponse:
    if table not in TABLES or extension not in TABLES[table].extensions:
        raise Http404
    private, user = request.GET.get("private") == "true", researcher(request)
    return as_download(
        start_export(study=study, name=table, extension=extension, by=user, private=private)
    )


def as_download(export: Export) -> StreamingHttpResponse:
    return StreamingHttpResponse(
        export.pieces(),
        content_type=export.content_type,
        headers=saved_as(export.filename),
    )
