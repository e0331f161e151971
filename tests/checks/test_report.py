from html.parser import HTMLParser

import pytest

import pystanevt as pse
from tests import families
from tests.oracles import drawn_texts

ODD = "<script>alert(1)</script> $a_b$"


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data + " "


@pytest.mark.parametrize("name", families.ALL_NAMES)
def test_a_report_is_one_page_with_all_that_a_reader_needs(name, tmp_path):
    fit = families.fitted(name)
    fit.report(tmp_path / "report.html")
    page = Page((tmp_path / "report.html").read_text("utf-8"))
    assert len(page.links) >= 2
    assert all(link.startswith("data:image/png") for link in page.links)
    wanted = [
        fit.diagnostics.verdict[0][1],
        "seed: 1",
        fit.provenance["program_hash"],
        fit.draws().columns[-1],
    ]
    assert all(text in page.text for text in [*wanted, repr(fit.priors["prior"].iloc[-1])])


def odd_fit(name):
    case = families.case(name)
    data = case.data.rename(columns={case.response: ODD})
    if name == "markov":
        states = {"dry": "<b>$x$", "light": "a&b", "heavy": "<script>"}
        return pse.MarkovChain(list(states.values()), state=ODD, time="date").fit(
            data.replace(states), seed=1
        )
    model = (
        pse.GEV(f"`{ODD}` ~ `<i>$t$`")
        if name == "gev"
        else pse.GaussianAR1(f"`{ODD}` ~ s(`<i>$t$`)")
    )
    return model.fit(data.assign(**{"<i>$t$": range(len(data))}), seed=1)


@pytest.mark.parametrize("name", families.NAMES)
def test_users_text_stays_text(name, tmp_path):
    fit = odd_fit(name)
    fit.report(tmp_path / "report.html", title="</title><script>")
    for page in (Page((tmp_path / "report.html").read_text("utf-8")), Page(fit._repr_html_())):
        assert not {"script", "i"} & set(page.tags)
        assert ODD in page.text
    figure = fit.plot_sequence() if name == "markov" else fit.plot_predictive()
    assert ODD.replace("$", r"\$") in drawn_texts(figure)


def test_a_failed_fit_says_so(maxima, tmp_path):
    with pytest.warns(pse.ConvergenceWarning):
        fit = pse.GEV("tmax ~ 1").fit(maxima, seed=1, draws=30)
    fit.report(tmp_path / "report.html")
    for source in ((tmp_path / "report.html").read_text("utf-8"), fit._repr_html_()):
        assert fit.diagnostics.problems[0] in Page(source).text
        assert "can be trusted" not in source
