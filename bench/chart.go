package main

import (
	"bytes"
	"html/template"
	"os"
	"strings"
)

// A chart has a panel of bars for each contest: every contestant's CPU a record.
type chart struct {
	Caption string
	Panels  []panel
}

type panel struct {
	Title string
	X, Y  int
	Bars  []bar
}

type bar struct {
	Name, Figure string
	Y, Length    int
	Ours         bool
}

const (
	panelWidth, panelHeight, panelsAcross = 460, 150, 2
	longestBar, barPitch                  = 220, 20
)

func (c *chart) add(title string, s standings, names []string) {
	p := panel{Title: title, X: len(c.Panels) % panelsAcross * panelWidth, Y: len(c.Panels) / panelsAcross * panelHeight}
	cost := func(name string) float64 { return float64(s[name].CPU) / float64(s[name].Rows) }
	var most float64
	for _, name := range names {
		most = max(most, cost(name))
	}
	for i, name := range names {
		p.Bars = append(p.Bars, bar{
			Name: name, Figure: perRow(s[name].CPU, s[name].Rows), Ours: strings.HasPrefix(name, "karrow"),
			Y: (i + 1) * barPitch, Length: max(1, int(cost(name)/most*longestBar)),
		})
	}
	c.Panels = append(c.Panels, p)
}

// Height leaves room for the heading and the caption.
func (c *chart) Height() int { return (len(c.Panels)+panelsAcross-1)/panelsAcross*panelHeight + 70 }

var chartTemplate = template.Must(template.New("").Parse(`<svg xmlns="http://www.w3.org/2000/svg" width="940" height="{{.Height}}" font-family="sans-serif" font-size="12" fill="#222">
<rect width="100%" height="100%" fill="#fff"/>
<text x="16" y="26" font-size="16" font-weight="bold">CPU a record, in nanoseconds. Shorter is better; each panel has its own scale.</text>
<text x="16" y="44" fill="#666">{{.Caption}}</text>
{{- range .Panels}}
<g transform="translate({{.X}} {{.Y}}) translate(16 76)">
<text font-size="13" font-weight="bold">{{.Title}}</text>
{{- range .Bars}}
<g transform="translate(176 {{.Y}})"><text x="-6" text-anchor="end">{{.Name}}</text><rect y="-11" width="{{.Length}}" height="14" fill="{{if .Ours}}#1668b8{{else}}#b4b9bf{{end}}"/><text x="{{.Length}}" dx="5">{{.Figure}}</text></g>
{{- end}}
</g>
{{- end}}
</svg>
`))

func (c *chart) write(path string) error {
	var svg bytes.Buffer
	if err := chartTemplate.Execute(&svg, c); err != nil {
		return err
	}
	return os.WriteFile(path, svg.Bytes(), 0o644)
}

func namesOf[C any](contestants []C, name func(C) string) (names []string) {
	for _, c := range contestants {
		names = append(names, name(c))
	}
	return names
}
