package wire

import "github.com/cmpkit/cmpkit/params"

// NewAnnouncements builds the reply that carries the announcements.
func NewAnnouncements(announcements []params.Announcement) *ParametersAnnouncementResponse {
	reply := new(ParametersAnnouncementResponse)
	for _, a := range announcements {
		reply.ParameterAnnouncements = append(reply.ParameterAnnouncements, &ParameterAnnouncement{
			Name: a.Name, Title: a.Title, Tooltip: a.Tooltip, Required: a.Required,
			ItemType: a.ItemType, CollectionType: a.CollectionType,
			String_: a.String, Array: a.Array, Map: a.Map,
		})
	}
	return reply
}

// Announcements reverses NewAnnouncements.
func (x *ParametersAnnouncementResponse) Announcements() []params.Announcement {
	var announcements []params.Announcement
	for _, a := range x.GetParameterAnnouncements() {
		announcements = append(announcements, params.Announcement{
			Name: a.GetName(), Title: a.GetTitle(), Tooltip: a.GetTooltip(), Required: a.GetRequired(),
			ItemType: a.GetItemType(), CollectionType: a.GetCollectionType(),
			String: a.GetString_(), Array: a.GetArray(), Map: a.GetMap(),
		})
	}
	return announcements
}
