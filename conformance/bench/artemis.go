package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/Azure/go-amqp"
)

// coreClient runs Artemis's Java client, with the payloads that it is to send.
func (b *bench) coreClient(addr string, payloads []string) (*jvm, error) {
	file, err := os.CreateTemp(b.dir, "payloads-")
	if err != nil {
		return nil, err
	}
	_, err = file.WriteString(strings.Join(payloads, "\n"))
	err = errors.Join(err, file.Close())
	if err != nil {
		return nil, err
	}
	return b.java("Artemis's client", smallJVM, "Client", addr, file.Name())
}

// artemis starts a broker. It keeps its messages in its heap, so its queue is purged after each round, outside the timing.
func (b *bench) artemis(name string, l load, client func(addr string) (func(load, time.Duration) (loadResult, error), error)) (endpoint, error) {
	broker, addr, err := b.journaled(name, l.senders == 1, throughputJVM, "Broker")
	if err != nil {
		return endpoint{}, err
	}
	in := endpoint{program: broker.program, depth: broker.count("depth inbox"), tidy: func() error { return broker.ask("purge inbox", new(int)) }}
	if in.send, err = client(addr); err != nil {
		return in, err
	}
	// A JVM compiles a method after a number of calls, so many senders warm it up fastest.
	return in, broker.child.explain(b.warm(in.rate(load{senders: usual.senders, size: l.size}), b.warmUp))
}

func (b *bench) artemisCore(l load) (endpoint, error) {
	return b.artemis("Artemis, Core", l, func(addr string) (func(load, time.Duration) (loadResult, error), error) {
		var whole []string
		write := envelopes()
		for n, order := range orders(l.size) {
			whole = append(whole, string(write(nil, n, order)))
		}
		client, err := b.coreClient(addr, whole)
		return func(l load, length time.Duration) (t loadResult, err error) {
			err = client.ask(fmt.Sprintf("send %d %d %d", l.senders, length, l.gap), &t.acked, &t.elapsed, &t.p99)
			return t, err
		}, err
	})
}

func (b *bench) artemisAMQP(l load) (endpoint, error) {
	return b.artemis("Artemis, AMQP", l, func(addr string) (func(load, time.Duration) (loadResult, error), error) {
		return publishing(func(ctx context.Context) (func([]byte) error, error) {
			conn, err := amqp.Dial(ctx, "amqp://"+addr, &amqp.ConnOptions{SASLType: amqp.SASLTypeAnonymous(), MaxFrameSize: 1 << 17})
			if err != nil {
				return nil, err
			}
			context.AfterFunc(ctx, func() { _ = conn.Close() })
			session, err := conn.NewSession(ctx, nil)
			if err != nil {
				return nil, err
			}
			link, err := session.NewSender(ctx, "inbox", &amqp.SenderOptions{SettlementMode: amqp.SenderSettleModeUnsettled.Ptr()})
			durable := &amqp.MessageHeader{Durable: true, Priority: 4}
			return func(body []byte) error {
				return link.Send(ctx, &amqp.Message{Header: durable, Data: [][]byte{body}}, nil)
			}, err
		}).send, nil
	})
}

func (b *bench) artemisQueue(options []string) (queue, error) {
	broker, addr, err := b.journaled("Artemis", false, options, "Broker")
	if err != nil {
		return queue{}, err
	}
	client, err := b.coreClient(addr, orders(usualSize))
	return queue{
		program: broker.program,
		depth:   broker.count("depth inbox"),
		add:     func(n int) error { return client.ask(fmt.Sprint("fill ", n), new(int)) },
		consume: func(n int) (t loadResult, err error) {
			err = client.ask(fmt.Sprint("drain ", consumers, batchSize, n), &t.acked, &t.elapsed)
			return t, err
		},
		find: func(n int) (found int, elapsed time.Duration, err error) {
			err = client.ask(fmt.Sprint("find ", n), &found, &elapsed)
			return found, elapsed, err
		},
	}, err
}
