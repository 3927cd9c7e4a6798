// Sphinx's usual weights, except that an error message leads to the troubleshooting page first.
var Scorer = {
  score: ([page, , anchor, , score]) => score + (page === "docs/troubleshooting" ? (anchor ? 40 : 20) : 0),
  objNameMatch: 11,
  objPartialMatch: 6,
  objPrio: { 0: 15, 1: 5, 2: -5 },
  objPrioDefault: 0,
  title: 15,
  partialTitle: 7,
  term: 5,
  partialTerm: 2,
};
