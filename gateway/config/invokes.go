package config

// Invokes returns the services that a process calls. A nil process calls none.
func (p *Process) Invokes() []string {
	if p == nil {
		return nil
	}
	return p.invokes
}
