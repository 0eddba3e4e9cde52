"""Read a form from a page as a browser does, so that tests send what a browser would."""

from html.parser import HTMLParser


class _Forms(HTMLParser):
    def __init__(self):
        super().__init__()
        self.forms, self.select, self.textarea = [{}], None, None

    def handle_starttag(self, tag, attrs):
        attrs, form = dict(attrs), self.forms[-1]
        name = None if "disabled" in attrs else attrs.get("name")
        if tag == "form":
            self.forms.append({})
        elif tag == "select":
            self.select = name
        elif tag == "option" and self.select and ("selected" in attrs or self.select not in form):
            form[self.select] = attrs["value"]
        elif tag == "textarea" and name:
            self.textarea, form[name] = name, ""
        elif tag == "input" and name and attrs.get("type") == "checkbox":
            if "checked" in attrs:
                form.setdefault(name, []).append(attrs.get("value", "on"))
        elif tag == "input" and name and attrs.get("type") not in ("submit", "file"):
            form[name] = attrs.get("value") or ""

    def handle_data(self, data):
        if self.textarea:
            self.forms[-1][self.textarea] = data.removeprefix("\n").replace("\n", "\r\n")

    def handle_endtag(self, tag):
        if tag == "textarea":
            self.textarea = None


def form_on(page, *, having):
    """The fields of the page's last form that has this one, as they are sent if not edited."""
    parser = _Forms()
    parser.feed(page.text)
    return [form for form in parser.forms if having in form][-1]
