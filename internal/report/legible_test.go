package report

import "fmt"

// faintText lists the text whose contrast with all that lies behind it is below WCAG AA's 4.5 to 1, in either theme.
const faintText = `(() => {
	const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true }), known = new Map(), faint = new Set();
	const luminance = (layers) => {
		if (known.has(String(layers))) return known.get(String(layers));
		for (const colour of layers) {
			canvas.fillStyle = colour;
			canvas.fillRect(0, 0, 1, 1);
		}
		const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((v) => (v <= 10 ? v / 255 / 12.92 : ((v / 255 + 0.055) / 1.055) ** 2.4));
		return known.set(String(layers), 0.2126 * r + 0.7152 * g + 0.0722 * b).get(String(layers));
	};
	const behind = (e) => (e ? [...behind(e.parentElement), getComputedStyle(e).backgroundColor] : []);
	const root = document.documentElement, chosen = root.dataset.theme;
	const withText = [...document.querySelectorAll("body *:not(script, noscript, option, title)")].filter((e) =>
		e.matches("input, select") || [...e.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim()));
	for (const theme of ["light", "dark"]) {
		root.dataset.theme = theme;
		for (const e of withText) {
			const style = getComputedStyle(e, e.placeholder && !e.value ? "::placeholder" : null), back = behind(e);
			const [low, high] = [luminance(back), luminance([...back, e.matches("text") ? style.fill : style.color])].sort((a, b) => a - b);
			const ratio = (high + 0.05) / (low + 0.05);
			if (ratio < 4.5) faint.add([theme, e.parentElement.className, e.tagName, e.getAttribute("class"), ratio.toFixed(2)].join(" "));
		}
	}
	if (chosen) root.dataset.theme = chosen;
	else delete root.dataset.theme;
	return [...faint];
})()`

// overflowing lists what is wider than the screen, or has to be scrolled sideways though it is not code.
const overflowing = `[...document.querySelectorAll("html, .card, .tiles > div, .scroll")].filter((e) => e.scrollWidth > e.clientWidth + 1)
	.map((e) => e.tagName + " " + e.textContent.slice(0, 40))`

const phoneWidth = 360

func (b *browser) resize(width int) {
	b.call("Emulation.setDeviceMetricsOverride", object{"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false}, nil)
}

// expectLegible checks the contrast of the page that is shown, and that it fits a phone.
func (b *browser) expectLegible() {
	b.t.Helper()
	route := eval[string](b, "location.hash")
	if faint := eval[[]string](b, faintText); len(faint) > 0 {
		b.t.Errorf("%s has faint text: %q", route, faint)
	}
	b.resize(phoneWidth)
	if wide := eval[[]string](b, overflowing); len(wide) > 0 {
		b.t.Errorf("%s does not fit a phone: %q", route, wide)
	}
	b.call("Emulation.clearDeviceMetricsOverride", object{}, nil)
}

// checkTheChecks shows that faint text and a wide page would be noticed.
func checkTheChecks(b *browser) {
	eval[any](b, `Object.assign(main.querySelector("h1").style, { color: "light-dark(#777, #777)", width: "900px" }) && 0`)
	b.resize(phoneWidth)
	if got := fmt.Sprint(eval[[]string](b, faintText), len(eval[[]string](b, overflowing))); got != "[light heading H1  4.14 dark heading H1  4.22] 1" {
		b.t.Errorf("grey and wide text gives %s", got)
	}
	b.call("Emulation.clearDeviceMetricsOverride", object{}, nil)
}
