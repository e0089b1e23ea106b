// Draws the views, and then follows the address.

const view = (name) => document.getElementById(`${name}-view`);
Object.assign(openers, { name: answersView(view("answers")), experiment: experimentsView(view("experiments")), matrix: matrixView(view("matrix")) });
rankingView(view("ranking"));
searchView(view("search"));
document.getElementById("needs-script").remove();
await followAddresses();
document.body.dataset.ready = "true";
