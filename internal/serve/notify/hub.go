package notify

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/eclipse/paho.golang/autopaho"
	"github.com/eclipse/paho.golang/paho"

	"github.com/satchel-sync/satchel/internal/nodedir"
)

// Outcome is what became of a notification. The names are a promise, since they label metrics.
type Outcome string

// The outcomes.
const (
	Announced Outcome = "announced"
	// Unsent is one that a broker refused, or that found it down.
	Unsent   Outcome = "unsent"
	Followed Outcome = "followed"
	// Duplicate came before, by this broker or another.
	Duplicate Outcome = "duplicate"
	// Dropped is malformed, or its topic does not match its sender.
	Dropped Outcome = "dropped"
	// Elsewhere leads to no box of the subscriber's.
	Elsewhere Outcome = "elsewhere"
)

// Outcomes lists them.
var Outcomes = []Outcome{Announced, Unsent, Followed, Duplicate, Dropped, Elsewhere}

// Listener is who subscribes. Its functions may be called at once, and must not block.
type Listener struct {
	// Network, From and To choose the topics. Either end may be [Any].
	Network, From, To string
	// Follow reports whether a hint leads to one of the listener's boxes.
	Follow func(Hint) bool
	// State is told nil once a broker is subscribed to, and an error for each failure.
	State func(broker string, err error)
	Count func(Outcome)
}

const (
	// maxPacket is several times the longest notification. A broker drops a larger one unsent.
	maxPacket = 8 << 10
	// backlog is how many notifications wait for a broker, and how many are remembered to spot duplicates.
	backlog = 4096
	// patience is how long a command waits for a broker.
	patience = 5 * time.Second
)

// Hub is the connections of a server. Its zero value has no brokers.
type Hub struct {
	listener Listener
	queues   []chan Hint
	tasks    sync.WaitGroup

	mu   sync.Mutex
	seen []Hint
}

// Connect keeps each broker connected until ctx is done. One that is down holds up nothing.
func Connect(ctx context.Context, brokers []nodedir.Broker, l Listener) *Hub {
	h := &Hub{listener: l}
	for _, b := range brokers {
		queue := make(chan Hint, backlog)
		h.queues = append(h.queues, queue)
		h.tasks.Go(func() {
			if err := h.attend(ctx, b, queue); err != nil {
				l.State(b.Name, err)
			}
		})
	}
	return h
}

// Wait returns once the context is done and the connections are closed.
func (h *Hub) Wait() { h.tasks.Wait() }

// Announce does not wait.
func (h *Hub) Announce(hint Hint) {
	for _, queue := range h.queues {
		select {
		case queue <- hint:
		default:
			h.listener.Count(Unsent)
		}
	}
}

func (h *Hub) attend(ctx context.Context, b nodedir.Broker, queue <-chan Hint) error {
	fail := func(err error) {
		if ctx.Err() == nil {
			h.listener.State(b.Name, explain(err))
		}
	}
	conn, err := dial(ctx, b, func(c *autopaho.ClientConfig) {
		c.OnConnectError = fail
		c.OnConnectionDown = func() bool {
			fail(errors.New("the connection was lost"))
			return true
		}
		c.OnConnectionUp = func(conn *autopaho.ConnectionManager, _ *paho.Connack) {
			go func() {
				if err := h.subscribe(ctx, conn); err != nil {
					fail(err)
				} else {
					h.listener.State(b.Name, nil)
				}
			}()
		}
		c.OnPublishReceived = []func(paho.PublishReceived) (bool, error){func(p paho.PublishReceived) (bool, error) {
			h.listener.Count(h.hear(p.Packet.Topic, p.Packet.Payload))
			return true, nil
		}}
	})
	if err != nil {
		return err
	}
	for {
		select {
		case <-conn.Done():
			return nil
		case hint := <-queue:
			if err := publish(ctx, conn, hint); err != nil {
				h.listener.Count(Unsent)
				fail(err)
			} else {
				h.listener.Count(Announced)
			}
		}
	}
}

func (h *Hub) subscribe(ctx context.Context, conn *autopaho.ConnectionManager) error {
	var s paho.Subscribe
	for _, root := range []string{Origin, Cache} {
		topic := Hint{Root: root, Network: h.listener.Network, From: h.listener.From, To: h.listener.To}.topic()
		s.Subscriptions = append(s.Subscriptions, paho.SubscribeOptions{Topic: topic, QoS: 1, NoLocal: true})
	}
	if _, err := conn.Subscribe(ctx, &s); err != nil {
		return fmt.Errorf("it refused a subscription (%w); check its list of who may read %s", err, s.Subscriptions[0].Topic)
	}
	return nil
}

func (h *Hub) hear(topic string, text []byte) Outcome {
	hint, err := parse(topic, text)
	if err != nil || hint.Network != h.listener.Network {
		return Dropped
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	// The link counts, since a relay's copy may be within reach where the original is not.
	if slices.Contains(h.seen, hint) {
		return Duplicate
	}
	h.seen = append(h.seen[max(0, len(h.seen)+1-backlog):], hint)
	if h.listener.Follow(hint) {
		return Followed
	}
	return Elsewhere
}

func dial(ctx context.Context, b nodedir.Broker, adjust func(*autopaho.ClientConfig)) (*autopaho.ConnectionManager, error) {
	c, err := configure(b)
	if err != nil {
		return nil, err
	}
	// No session is kept, since a subscriber visits its boxes whenever it connects.
	c.ClientID, c.CleanStartOnInitialConnection, c.KeepAlive = "satchel"+rand.Text()[:16], true, 60
	c.ReconnectBackoff = autopaho.NewExponentialBackoff(time.Second, time.Minute, 2*time.Second, 2)
	c.ConnectPacketBuilder = func(p *paho.Connect, _ *url.URL) (*paho.Connect, error) {
		p.Properties = &paho.ConnectProperties{MaximumPacketSize: new(uint32(maxPacket)), RequestProblemInfo: true}
		return p, nil
	}
	adjust(&c)
	return autopaho.NewConnection(ctx, c)
}

func publish(ctx context.Context, conn *autopaho.ConnectionManager, hint Hint) error {
	text, err := json.Marshal(payload{Format: format, Hint: hint})
	if err == nil {
		err = conn.AwaitConnection(ctx)
	}
	if err != nil {
		return err
	}
	if _, err := conn.Publish(ctx, &paho.Publish{Topic: hint.topic(), QoS: 1, Payload: text}); err != nil {
		return fmt.Errorf("it did not take a notification (%w); check its list of who may write %s", err, hint.topic())
	}
	return nil
}

// Send is for a command that is about to end. It tries each broker once, and tells failed why one did not get the hints.
func Send(ctx context.Context, brokers []nodedir.Broker, hints []Hint, failed func(broker string, err error)) {
	if len(hints) == 0 {
		return
	}
	var tasks sync.WaitGroup
	failures := make([]error, len(brokers))
	for i, b := range brokers {
		tasks.Go(func() { failures[i] = send(ctx, b, hints) })
	}
	tasks.Wait()
	for i, err := range failures {
		if err != nil {
			failed(brokers[i].Name, err)
		}
	}
}

func send(ctx context.Context, b nodedir.Broker, hints []Hint) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	timer := time.AfterFunc(patience, func() { stop(fmt.Errorf("it did not answer in %v", patience)) })
	defer timer.Stop()
	conn, err := dial(ctx, b, func(c *autopaho.ClientConfig) { c.OnConnectError = func(err error) { stop(explain(err)) } })
	if err != nil {
		return err
	}
	for _, hint := range hints {
		if err := publish(ctx, conn, hint); err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		timer.Reset(patience)
	}
	_ = conn.Disconnect(ctx) // the broker has them all
	return nil
}
