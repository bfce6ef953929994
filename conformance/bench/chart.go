package main

import (
	"errors"
	"fmt"
	"html"
	"math"
	"os"
	"strings"
)

// writeChart draws each ratio as a bar from 1×, on a logarithmic scale, so that a loss is as long as the same gain.
// It has no background, and its colours are of middle lightness, for light and dark pages alike.
func writeChart(file string, verdicts []verdict) error {
	if len(verdicts) == 0 {
		return errors.New("no benchmark that was run has a target to chart")
	}
	const (
		width, left, right, top, row = 820, 320.0, 730.0, 56, 40
		ink, met, missed, lost       = "#747d88", "#2e9e5b", "#d08a14", "#dd4f4f"
	)
	low, high := -1.0, 2.0
	for _, v := range verdicts {
		low, high = min(low, math.Floor(math.Log2(min(v.Ratio, v.Target)))), max(high, math.Ceil(math.Log2(max(v.Ratio, v.Target))))
	}
	x := func(ratio float64) float64 { return left + (right-left)*(math.Log2(ratio)-low)/(high-low) }
	bottom := top + row*len(verdicts)
	var svg strings.Builder
	draw := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	target := func(x float64, y int) { draw(`<path d="M%.1f %dv26" stroke="%s" stroke-width="3"/>`, x, y, ink) }
	draw(`<svg xmlns="http://www.w3.org/2000/svg" role="img" width="%d" viewBox="0 0 %[1]d %d" font-family="system-ui, sans-serif" font-size="13" fill="%s">`, width, bottom+44, ink)
	draw(`<title>wsrgate against its peers and its targets</title>`)
	draw(`<text y="18" font-size="15" font-weight="600">How many times better wsrgate does, in one run</text>`)
	for power := low; power <= high; power++ {
		at, label, opacity := x(math.Exp2(power)), fmt.Sprintf("%g×", math.Exp2(power)), 0.2
		if power < 0 {
			label = fmt.Sprintf("1/%g", math.Exp2(-power))
		} else if power == 0 {
			opacity = 0.9
		}
		draw(`<path d="M%.1f %dV%d" stroke="%s" opacity="%g"/>`, at, top-4, bottom, ink, opacity)
		draw(`<text x="%.1f" y="%d" text-anchor="middle" font-size="12">%s</text>`, at, top-10, label)
	}
	for i, v := range verdicts {
		y, colour := top+i*row, met
		if v.Ratio < min(v.Target, 1) {
			colour = lost
		} else if v.Ratio < v.Target {
			colour = missed
		}
		draw(`<text y="%d" font-weight="600">%s</text><text y="%d" font-size="12">against %s</text>`, y+17, html.EscapeString(v.Work), y+32, html.EscapeString(v.Against))
		draw(`<rect x="%.1f" y="%d" width="%.1f" height="16" rx="2" fill="%s"/>`, min(x(1), x(v.Ratio)), y+12, max(2, math.Abs(x(v.Ratio)-x(1))), colour)
		target(x(v.Target), y+7)
		draw(`<text x="%d" y="%d" text-anchor="end" font-size="15" font-weight="600" fill="%s">%.3g×</text>`, width-4, y+25, colour, v.Ratio)
	}
	target(left+2, bottom+12)
	draw(`<text x="%g" y="%d">target</text>`, left+12, bottom+30)
	for i, key := range [][2]string{{met, "met"}, {missed, "ahead, but short of it"}, {lost, "behind"}} {
		at := left + []float64{76, 146, 326}[i]
		draw(`<rect x="%g" y="%d" width="12" height="12" rx="2" fill="%s"/><text x="%g" y="%d">%s</text>`, at, bottom+19, key[0], at+18, bottom+30, key[1])
	}
	draw(`</svg>`)
	return os.WriteFile(file, []byte(svg.String()), 0o600)
}
