package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	rabbit "github.com/rabbitmq/amqp091-go"
)

// publishing dials senders that hand a broker the envelopes that the gateway gets.
func publishing(connect func(context.Context) (publish func([]byte) error, err error)) dialer {
	return func(ctx context.Context) (sender, error) {
		publish, err := connect(ctx)
		write := envelopes()
		var envelope []byte
		return func(n int, order string) error {
			envelope = write(envelope[:0], n, order)
			return publish(envelope)
		}, err
	}
}

// startRabbitMQ runs a node, and an epmd, that share nothing with the system's.
func (b *bench) startRabbitMQ() (p program, addr string, err error) {
	const install = "apt-get install rabbitmq-server"
	addr, _, errAMQP := freeAddr()
	epmdAddr, epmdPort, errPort := freeAddr()
	epmd, errEpmd := b.command(install, "epmd", "-address", "127.0.0.1", "-port", epmdPort)
	// The one on the PATH changes its user and folder.
	node, err := b.command(install, "/usr/lib/rabbitmq/bin/rabbitmq-server")
	err = errors.Join(errAMQP, errPort, errEpmd, err)
	if err != nil {
		return p, "", err
	}
	in := func(name string) string { return filepath.Join(node.Dir, name) }
	node.Env = append(os.Environ(), "HOME="+node.Dir, "ERL_EPMD_PORT="+epmdPort, "ERL_EPMD_ADDRESS=127.0.0.1",
		"ERL_AFLAGS=-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
		// A node that has its name already does not try its distribution port on every interface.
		"RABBITMQ_NODENAME=bench@localhost", "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=-sname bench@localhost",
		"RUNNING_UNDER_SYSTEMD=true", // so the script becomes the server, and is not its parent
		"RABBITMQ_CONF_ENV_FILE="+in("none"), "RABBITMQ_ADVANCED_CONFIG_FILE="+in("none.config"), "RABBITMQ_CONFIG_FILE="+in("rabbitmq.conf"),
		"RABBITMQ_ENABLED_PLUGINS_FILE="+in("plugins"), "RABBITMQ_MNESIA_BASE="+in("data"), "RABBITMQ_LOG_BASE="+in("log"), "RABBITMQ_LOGS=-")
	_, err = b.serve("epmd", epmd, epmdAddr)
	err = errors.Join(err, os.WriteFile(in("rabbitmq.conf"), []byte("listeners.tcp.default = "+addr+"\nlog.console.level = warning\n"), 0o600))
	if err != nil {
		return p, "", err
	}
	p, err = b.serve("RabbitMQ", node, addr)
	return p, addr, err
}

// rabbitMQ is a quorum queue, which syncs its log before it confirms.
func (b *bench) rabbitMQ() (in endpoint, err error) {
	var addr string
	if in.program, addr, err = b.startRabbitMQ(); err != nil {
		return in, err
	}
	channel := func(ctx context.Context) (*rabbit.Channel, error) {
		conn, err := rabbit.Dial("amqp://" + addr)
		if err != nil {
			return nil, err
		}
		context.AfterFunc(ctx, func() { _ = conn.Close() })
		return conn.Channel()
	}
	admin, err := channel(context.Background())
	if err != nil {
		return in, err
	}
	in.depth = func() (int, error) {
		queue, err := admin.QueueDeclare("inbox", true, false, false, false, rabbit.Table{"x-queue-type": "quorum"})
		return queue.Messages, err
	}
	in.send = publishing(func(ctx context.Context) (func([]byte) error, error) {
		ch, err := channel(ctx)
		if err != nil {
			return nil, err
		}
		return func(body []byte) error {
			confirm, err := ch.PublishWithDeferredConfirm("", "inbox", false, false, rabbit.Publishing{DeliveryMode: rabbit.Persistent, Body: body})
			if err == nil && !confirm.Wait() {
				err = errors.New("no confirm")
			}
			return err
		}, ch.Confirm(false)
	}).send
	return in, nil
}

// natsServer is installed apart, to keep its dependencies out of go.mod.
const natsServer = "github.com/nats-io/nats-server/v2@v2.15.3"

// jetStream is a stream in files, which is synced before each acknowledgement.
func (b *bench) jetStream() (in endpoint, err error) {
	cache, errCache := os.UserCacheDir()
	addr, _, err := freeAddr()
	err = errors.Join(errCache, err)
	if err != nil {
		return in, err
	}
	bin := filepath.Join(cache, "wsrgate-bench")
	install := exec.Command("go", "install", natsServer)
	install.Env = append(os.Environ(), "GOBIN="+bin)
	if out, err := install.CombinedOutput(); err != nil {
		return in, fmt.Errorf("go install %s: %w\n%s", natsServer, err, out)
	}
	server, err := b.command("go install "+natsServer, filepath.Join(bin, "nats-server"), "--config", "nats.conf")
	if err != nil {
		return in, err
	}
	config := fmt.Appendf(nil, "listen: %q\njetstream {store_dir: \"data\", sync_interval: always}\n", addr)
	if err := os.WriteFile(filepath.Join(server.Dir, "nats.conf"), config, 0o600); err != nil {
		return in, err
	}
	if in.program, err = b.serve("NATS JetStream", server, addr); err != nil {
		return in, err
	}
	connect := func(ctx context.Context) (jetstream.JetStream, error) {
		conn, err := nats.Connect(addr, nats.NoReconnect())
		if err != nil {
			return nil, err
		}
		context.AfterFunc(ctx, conn.Close)
		return jetstream.New(conn)
	}
	admin, err := connect(context.Background())
	if err != nil {
		return in, err
	}
	stream, err := admin.CreateStream(context.Background(), jetstream.StreamConfig{Name: "inbox", Storage: jetstream.FileStorage})
	in.depth = func() (int, error) {
		info, err := stream.Info(context.Background())
		if err != nil {
			return 0, err
		}
		return int(info.State.Msgs), nil
	}
	in.send = publishing(func(ctx context.Context) (func([]byte) error, error) {
		js, err := connect(ctx)
		return func(body []byte) error {
			_, err := js.Publish(ctx, "inbox", body)
			return err
		}, err
	}).send
	return in, err
}
