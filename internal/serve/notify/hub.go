package notify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/eclipse/paho.golang/autopaho"
	"github.com/eclipse/paho.golang/paho"

	"github.com/satchel-sync/satchel/internal/nodedir"
)

// Outcome is what became of a notification. The values label metrics, so they must never change.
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

// Listener is a subscriber. Its functions may be called concurrently, and must not block.
type Listener struct {
	// Network, From and To choose the topics. Either end may be [Any].
	Network, From, To string
	// Follow reports whether a hint leads to one of the listener's boxes.
	Follow func(Hint) bool
	// State is told nil once a broker is subscribed to, and an error for each failure.
	State func(broker string, err error)
	// Count is called for each notification that is sent or received.
	Count func(Outcome)
}

const (
	// maxPacket is several times the longest notification. A broker drops a larger one unsent.
	maxPacket = 8 << 10
	// backlog is how many notifications wait for a broker, and how many are remembered to spot duplicates.
	backlog = 4096
	// sendTimeout is how long a command waits for a broker.
	sendTimeout = 5 * time.Second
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
			if err := h.stayConnected(ctx, b, queue); err != nil {
				l.State(b.Name, err)
			}
		})
	}
	return h
}

// Wait returns once the context is done and the connections are closed.
func (h *Hub) Wait() { h.tasks.Wait() }

// Announce queues a hint for every broker. It never blocks: if a queue is full, the hint counts as [Unsent].
func (h *Hub) Announce(hint Hint) {
	for _, queue := range h.queues {
		select {
		case queue <- hint:
		default:
			h.listener.Count(Unsent)
		}
	}
}

// stayConnected subscribes at one broker and publishes the queued hints there, reconnecting until ctx is done.
func (h *Hub) stayConnected(ctx context.Context, b nodedir.Broker, queue <-chan Hint) error {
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
			h.listener.Count(h.receive(p.Packet.Topic, p.Packet.Payload))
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

// receive passes a notification to the listener, unless it is malformed or has been seen before.
func (h *Hub) receive(topic string, text []byte) Outcome {
	hint, err := parse(topic, text)
	if err != nil || hint.Network != h.listener.Network {
		return Dropped
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	// Hints with different links are not duplicates, since a relay's copy may be within reach where the original is
	// not.
	if slices.Contains(h.seen, hint) {
		return Duplicate
	}
	if len(h.seen) == backlog {
		h.seen = h.seen[1:]
	}
	h.seen = append(h.seen, hint)
	followed := h.listener.Follow(hint)
	if followed {
		return Followed
	}
	return Elsewhere
}
