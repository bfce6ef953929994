package main

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

var allPeers = []string{"rabbitmq", "artemis", "artemis-amqp", "nats", "cxf", "camel"}

func (b *bench) wants(peer string) bool { return slices.Contains(b.peers, peer) }

// A broker starts a peer that is ready for a load.
type broker struct {
	peer  string
	start func(*bench, load) (endpoint, error)
}

var brokers = []broker{
	{"rabbitmq", func(b *bench, _ load) (endpoint, error) { return b.rabbitMQ() }},
	{"artemis", (*bench).artemisCore},
	{"artemis-amqp", (*bench).artemisAMQP},
	{"nats", func(b *bench, _ load) (endpoint, error) { return b.jetStream() }},
}

// A record is a broker's rate.
type record struct {
	broker
	rate float64
}

// againstBrokers judges the gateway by the fastest broker, if any is wanted. It returns the gateway's rate and then the others'.
func (b *bench) againstBrokers(work string, l load, target float64, others ...contender) ([]float64, *record, error) {
	g, err := b.start(inboxOnly)
	if err != nil {
		return nil, nil, err
	}
	contenders := []contender{b.endpoint("wsrgate", g, form{}).rate(l)}
	wanted := slices.DeleteFunc(slices.Clone(brokers), func(one broker) bool { return !b.wants(one.peer) })
	for _, one := range wanted {
		in, err := one.start(b, l)
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", one.peer, err)
		}
		contenders = append(contenders, in.rate(l))
	}
	rates, err := b.medians(perSecond, append(contenders, others...)...)
	if err != nil || len(wanted) == 0 {
		return rates, nil, err
	}
	theirs := rates[1:len(contenders)]
	best := slices.Index(theirs, slices.Max(theirs))
	b.judge(verdict{work, contenders[1+best].name, rates[0] / theirs[best], target})
	fastest := &record{wanted[best], theirs[best]}
	return slices.Delete(rates, 1, len(contenders)), fastest, nil
}

func (b *bench) peersIntake() error {
	const work = "Intake, 1.7 kB, 64 senders"
	bare, err := b.bare()
	others := []contender{bare.rate(usual)}
	if err == nil && b.wants("cxf") {
		var cxf endpoint
		cxf, err = b.cxf()
		others = append(others, cxf.rate(usual))
	}
	if err != nil {
		return err
	}
	var rates []float64
	if rates, b.fastest, err = b.againstBrokers(work, usual, 2, others...); err != nil {
		return err
	}
	for i, c := range others {
		b.judge(verdict{work, c.name, rates[0] / rates[1+i], []float64{0.4, 10}[i]})
	}
	return nil
}

func (b *bench) peersLarge() error {
	l := load{senders: 64, size: 66_000}
	bare, err := b.bare()
	if err == nil {
		_, _, err = b.againstBrokers("Intake, 66 kB, 64 senders", l, 2, bare.rate(l))
	}
	return err
}

func (b *bench) peersSingle() error {
	l := load{senders: 1, size: usualSize}
	bare, err := b.bare()
	if err == nil {
		_, _, err = b.againstBrokers("Intake, one sender", l, 1.5, bare.rate(l), b.disk(l.size))
	}
	return err
}

// peersLatency finds the fastest broker, unless peersIntake has, and then holds it and the gateway to half its rate.
func (b *bench) peersLatency() error {
	g, err := b.start(inboxOnly)
	if err == nil && b.fastest == nil {
		judged := len(b.verdicts)
		err = b.isolated(func(b *bench) (err error) {
			_, b.fastest, err = b.againstBrokers("Top rate", usual, 2)
			return err
		})
		b.verdicts = b.verdicts[:judged]
	}
	if err != nil || b.fastest == nil {
		return err
	}
	theirs, err := b.fastest.start(b, usual)
	if err != nil {
		return err
	}
	paced := usual
	paced.gap = time.Duration(2 * float64(time.Second) / b.fastest.rate)
	p99 := func(in endpoint) contender {
		return contender{fmt.Sprintf("%s, p99 at %.0f/s", in.name, b.fastest.rate/2), func(length time.Duration) (float64, error) {
			t, err := in.take(paced, length)
			return inMilliseconds(t.p99), err
		}}
	}
	times, err := b.medians(milliseconds, p99(b.endpoint("wsrgate", g, form{})), p99(theirs))
	if err == nil {
		b.judge(verdict{"Intake, p99 at half the broker's top rate", theirs.name, times[1] / times[0], 1})
	}
	return err
}

func (b *bench) peersBridge() error {
	if !b.wants("camel") {
		return nil
	}
	service := b.service()
	ours, errOurs := b.bridged("wsrgate", service, 0)
	theirs, err := b.camel(service)
	err = errors.Join(errOurs, err)
	if err != nil {
		return err
	}
	rates, err := b.medians(perSecond, ours, theirs.rate(usual))
	if err == nil {
		b.judge(verdict{"Accept, call, reply enqueued", theirs.name, rates[0] / rates[1], 3})
	}
	return err
}
