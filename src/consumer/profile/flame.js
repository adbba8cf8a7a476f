// Zoom and search. It redraws each graph from its data, to fit the window.
// Names come from the traced system, so they reach the page only through textContent.
"use strict";
(() => {
    const SVG = "http://www.w3.org/2000/svg";
    const HTML = "http://www.w3.org/1999/xhtml";
    const HINT = "Click to zoom, / to search, Esc to reset";
    const page = document.documentElement;
    const sizes = JSON.parse(document.getElementById("sizes").textContent);
    const linesOf = (element) => element.textContent.split("\n").slice(0, -1);
    const labels = linesOf(document.getElementById("labels")).map((line) => ({
        colour: line.slice(0, 7),
        text: line.slice(8),
        isFound: false,
    }));

    function add(parent, space, tag, attributes, text = "") {
        const element = document.createElementNS(space, tag);
        for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
        if (text) element.textContent = text;
        return parent.appendChild(element);
    }

    function readGraph(element) {
        const data = element.querySelector("metadata");
        const label = { colour: "#d5d3d0", text: "all", isFound: false };
        const root = { label, depth: 0, start: 0, weight: Number(data.dataset.total), above: [] };
        const column = [root];
        for (const line of linesOf(data)) {
            const [depth, index, start, weight] = line.split(" ").map(Number);
            const below = column[depth - 1];
            column[depth] = { label: labels[index], depth, start, weight, below, above: [] };
            below.above.push(column[depth]);
        }
        const boxes = element.querySelector(".boxes");
        boxes.replaceChildren();
        const note = add(element.querySelector(".heading"), SVG, "tspan", { class: "matched" });
        const divisor = Number(data.dataset.divisor);
        return { element, boxes, note, root, divisor, focus: root, rows: 1, drawn: new Map() };
    }

    const graphs = [...document.querySelectorAll(".graph")].map(readGraph);
    const frame = add(page, SVG, "foreignObject", { width: "100%", height: sizes.toolbar });
    const toolbar = add(frame, HTML, "div", { id: "toolbar" });
    const details = add(toolbar, HTML, "span", { id: "details" }, HINT);
    const reset = add(toolbar, HTML, "button", { id: "reset" }, "Reset zoom");
    const search = add(toolbar, HTML, "input", {
        id: "search",
        placeholder: "Search (regular expression)",
        "aria-label": "Search",
    });

    // Calls back for `box` and all above it, but not above one for which that gives false.
    function visit(box, enter) {
        for (const waiting = [box]; waiting.length; ) {
            const next = waiting.pop();
            if (enter(next)) for (const above of next.above) waiting.push(above);
        }
    }

    function amount(graph, weight) {
        const share = (100 * weight) / graph.root.weight;
        return `${Math.trunc(weight / graph.divisor)}, ${share.toFixed(2)}%`;
    }

    function fitted(text, room) {
        let characters = [...text];
        if (characters.length > room) characters = characters.slice(characters.indexOf("`") + 1);
        if (characters.length > room) characters = [...characters.slice(0, room - 1), "\u2026"];
        return characters.join("");
    }

    function drawBox(graph, parent, box, x, width) {
        const y = sizes.heading + (graph.rows - 1 - box.depth) * sizes.row;
        const description = `${box.label.text} (${amount(graph, box.weight)})`;
        const group = add(parent, SVG, "g", {});
        graph.drawn.set(group, box.label);
        if (box.label.isFound) group.classList.add("found");
        if (box.depth < graph.focus.depth) group.classList.add("beneath");
        add(group, SVG, "title", {}, description);
        add(group, SVG, "rect", { x, y, width, height: sizes.row - 1, fill: box.label.colour });
        const room = Math.floor((width - 2 * sizes.inset) / sizes.character);
        const place = { x: x + sizes.inset, y: y + sizes.baseline };
        if (room >= 3) add(group, SVG, "text", place, fitted(box.label.text, room));
        group.onmouseenter = () => (details.textContent = description);
        group.onmouseleave = () => (details.textContent = HINT);
        group.onclick = () => {
            graph.focus = box;
            draw();
        };
    }

    // A graph grows to hold what a zoom reveals, and never shrinks from under the pointer.
    function drawGraph(graph, width) {
        const { focus } = graph;
        const scale = width / focus.weight;
        const visible = [];
        visit(focus, (box) => box.weight * scale >= sizes.narrowest && visible.push(box));
        graph.rows = visible.reduce((rows, box) => Math.max(rows, box.depth + 1), graph.rows);

        const boxes = document.createDocumentFragment();
        graph.drawn.clear();
        for (let box = focus.below; box; box = box.below)
            drawBox(graph, boxes, box, sizes.margin, width);
        for (const box of visible) {
            const x = sizes.margin + (box.start - focus.start) * scale;
            drawBox(graph, boxes, box, x, box.weight * scale);
        }
        graph.boxes.replaceChildren(boxes);
    }

    const freeWidth = () => Math.max(page.getBoundingClientRect().width - 2 * sizes.margin, 1);
    let drawnWidth = 0;

    function draw() {
        drawnWidth = freeWidth();
        let top = sizes.toolbar;
        for (const graph of graphs) {
            drawGraph(graph, drawnWidth);
            graph.element.setAttribute("transform", `translate(0 ${top})`);
            top += sizes.heading + graph.rows * sizes.row + sizes.margin;
        }
        page.setAttribute("height", top);
        reset.disabled = graphs.every((graph) => graph.focus === graph.root);
    }

    // C++ names are full of brackets, so text that is typed or pasted also matches as it stands.
    function matcher(wanted) {
        const ignoresCase = wanted === wanted.toLowerCase();
        const holds = (text) => (ignoresCase ? text.toLowerCase() : text).includes(wanted);
        try {
            const pattern = new RegExp(wanted, ignoresCase ? "i" : "");
            return (text) => holds(text) || pattern.test(text);
        } catch {
            return holds;
        }
    }

    function find() {
        const matches = matcher(search.value);
        for (const label of labels) label.isFound = search.value !== "" && matches(label.text);
        for (const graph of graphs) {
            let weight = 0;
            visit(graph.root, (box) => {
                if (box.label.isFound) weight += box.weight;
                return !box.label.isFound;
            });
            const isShown = search.value && graph.root.weight;
            graph.note.textContent = isShown ? `; matched ${amount(graph, weight)}` : "";
            for (const [group, label] of graph.drawn)
                group.classList.toggle("found", label.isFound);
        }
    }

    function zoomOut() {
        for (const graph of graphs) graph.focus = graph.root;
        draw();
    }

    search.oninput = find;
    reset.onclick = zoomOut;
    addEventListener("keydown", (event) => {
        const isFind = event.key === "f" && (event.ctrlKey || event.metaKey);
        if (isFind || (event.key === "/" && event.target !== search)) {
            event.preventDefault();
            search.focus();
            search.select();
        } else if (event.key === "Escape") {
            search.value = "";
            search.blur();
            find();
            zoomOut();
        }
    });
    addEventListener("resize", () => freeWidth() !== drawnWidth && draw());
    addEventListener("scroll", () => frame.setAttribute("y", Math.max(scrollY, 0)));

    page.classList.add("live");
    page.removeAttribute("viewBox");
    page.setAttribute("width", "100%");
    draw();
    // The top of a tall graph is mostly empty.
    if (graphs.length)
        scrollBy(0, graphs[0].element.getBoundingClientRect().bottom + 2 * sizes.row - innerHeight);
})();
